// Stands in for releases of the vendors' libraries that are not installed. Its
// "binary" is the options and the environment that it saw, each on a line.

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#pragma GCC visibility push(default)

#if defined(NVRTC)
#define API(name) nvrtc##name
#define GET_BINARY(suffix) nvrtcGetCUBIN##suffix

int nvrtcVersion(int* major, int* minor) {
  *major = VERSION;
  *minor = 0;
  return 0;
}

int nvrtcGetSupportedArchs(int* numbers) {
  numbers[0] = 90;
  return 0;
}
#elif defined(HIPRTC)
#define API(name) hiprtc##name
#define GET_BINARY(suffix) hiprtcGetCode##suffix
#elif defined(COMGR)
int amd_comgr_get_isa_count(size_t* count) {
  *count = 1;
  return 0;
}

int amd_comgr_get_isa_name(size_t index, const char** name) {
  *name = "amdgcn-amd-amdhsa--gfx942";
  return index != 0;
}
#else
int hipInit(unsigned flags) { return flags != 0; }
#endif

#ifdef API
extern char** environ;

static char* binary;
static size_t binary_size;

#pragma GCC diagnostic ignored "-Wunused-parameter"

int API(CreateProgram)(void** program, const char* source, const char* name,
                       int count, const char** texts, const char** paths) {
  return 0;
}

int API(CompileProgram)(void* program, int count, const char** options) {
  FILE* stream = open_memstream(&binary, &binary_size);
  for (int i = 0; i < count; ++i) {
    if (strstr(options[i], "sm_crash") != NULL) abort();
    (void)fprintf(stream, "%s\n", options[i]);
  }
  for (char** variable = environ; *variable != NULL; ++variable) {
    (void)fprintf(stream, "%s\n", *variable);
  }
  return fclose(stream);
}

int GET_BINARY(Size)(void* program, size_t* size) {
  *size = binary_size;
  return 0;
}

int GET_BINARY()(void* program, char* bytes) {
  memcpy(bytes, binary, binary_size);
  return 0;
}

int API(GetProgramLogSize)(void* program, size_t* size) {
  *size = 0;
  return 0;
}

int API(GetProgramLog)(void* program, char* log) { return 0; }

int API(DestroyProgram)(void** program) {
  free(binary);
  return 0;
}
#endif
