/* Passes for NVRTC, and fails in the way that the source names unless told not to optimise. */
#include <signal.h>
#include <string.h>
#include <unistd.h>

static const char* source;
static const char* cubin;

int nvrtcVersion(int* major, int* minor) { return *major = 13, *minor = 0; }
int nvrtcGetNumSupportedArchs(int* count) { return *count = 1, 0; }
int nvrtcGetSupportedArchs(int* capabilities) { return *capabilities = 90, 0; }
int nvrtcCreateProgram(void** program, const char* text) { return *program = 0, source = text, 0; }
int nvrtcGetPTXSize(void* program, size_t* size) { return (void)program, *size = 0, 0; }
int nvrtcGetCUBINSize(void* program, size_t* size) {
  return (void)program, *size = strlen(cubin), 0;
}
int nvrtcGetCUBIN(void* program, char* to) {
  return (void)program, memcpy(to, cubin, strlen(cubin)), 0;
}

int nvrtcCompileProgram(void* program, int count, const char* const* options) {
  (void)program;
  if (strcmp(source, "always crashes") == 0) raise(SIGSEGV);
  cubin = "plain";
  if (strcmp(options[count - 1], "--device-debug") == 0) return 0;
  if (strcmp(source, "crashes") == 0) raise(SIGSEGV);
  if (strcmp(source, "exits") == 0) _exit(3);
  for (volatile int spins = strcmp(source, "spins") == 0; spins;) {
  }
  cubin = "optimised";
  return 0;
}
