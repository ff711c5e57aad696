#include <deque>

#include "standin.h"

namespace standin {

struct Stream {
  std::deque<std::function<void()>> pending;
  uint64_t done = 0;
};

namespace {

std::deque<Stream>& streams() {
  static auto* const all = new std::deque<Stream>(1);
  return *all;
}

void run_after_dependencies(const std::vector<Graph::Node>& nodes, size_t index,
                            std::vector<bool>& done) {
  if (done[index]) return;
  done[index] = true;
  const std::vector<size_t>& dependencies = nodes[index].dependencies;
  for (size_t i = dependencies.size(); i-- > 0;)
    run_after_dependencies(nodes, dependencies[i], done);
  nodes[index].launch();
}

}  // namespace

bool Position::reached() const { return stream == nullptr || stream->done >= count; }

void Position::reach() const {
  while (!reached()) {
    const std::function<void()> work = std::move(stream->pending.front());
    stream->pending.pop_front();
    ++stream->done;
    work();
  }
}

Stream* make_stream() { return &streams().emplace_back(); }

Position end_of(Stream* stream) {
  // 1 and 2 name the legacy and the per-thread default stream.
  if (reinterpret_cast<uintptr_t>(stream) <= 2) stream = &streams().front();
  return {stream, stream->done + stream->pending.size()};
}

Position enqueue(Stream* stream, std::function<void()> work) {
  end_of(stream).stream->pending.push_back(std::move(work));
  return end_of(stream);
}

void finish_all_streams() {
  for (size_t i = streams().size(); i-- > 0;) end_of(&streams()[i]).reach();
}

void advance_a_stream(size_t choice) {
  std::vector<Stream*> busy;
  for (Stream& stream : streams()) {
    if (!stream.pending.empty()) busy.push_back(&stream);
  }
  if (busy.empty()) return;
  Stream* stream = busy[choice % busy.size()];
  Position{stream, stream->done + 1}.reach();
}

void Graph::launch(Stream* stream) {
  last_launch = enqueue(stream, [nodes = nodes, previous = last_launch, held = user_objects] {
    previous.reach();
    std::vector<bool> done(nodes.size());
    for (size_t i = nodes.size(); i-- > 0;) run_after_dependencies(nodes, i, done);
  });
}

}  // namespace standin
