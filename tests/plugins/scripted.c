/* A plug-in in plain C. It writes its option "write", fails with its option "fail", and tells what
 * it sees of the last Func. */
#include <bromide/autoscheduler.h>
#include <stdio.h>

int bromide_autoschedule(const bromide_schedule_request* request) {
  const char* failure = request->option(request, "fail");
  if (failure != NULL) {
    request->say(request, failure);
    return 1;
  }
  const bromide_func_info* last = request->funcs[request->func_count - 1];
  char seen[200];
  snprintf(seen, sizeof seen, "%d %s %s: %s(%s) of %d reads %s", request->version, request->backend,
           request->precision, last->name, last->vars[0], (int)last->extents[0],
           request->funcs[last->producers[0]]->name);
  request->say(request, seen);
  request->say(request, request->pipeline);
  request->write(request, request->option(request, "write"));
  return 0;
}
