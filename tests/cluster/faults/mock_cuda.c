/* Stands in for the CUDA driver and for NVRTC, as far as finding GPUs goes.
   The environment says what it reports. Loading it leaves a file behind. */

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { SUCCESS = 0, NO_DEVICE = 100, UUID_BYTES = 16 };

static int setting(const char *name) { return getenv(name) ? atoi(getenv(name)) : 0; }

__attribute__((constructor)) static void leave_trace(void) { fclose(fopen("cuda-was-loaded", "w")); }

int cuInit(unsigned flags) { return setting("MOCK_GPUS") ? setting("MOCK_STATUS") : NO_DEVICE; }
int cuDeviceGetCount(int *count) { return *count = setting("MOCK_GPUS"), SUCCESS; }
int cuDriverGetVersion(int *version) { return *version = setting("MOCK_DRIVER"), SUCCESS; }
int cuDeviceGet(int *device, int ordinal) { return *device = ordinal, SUCCESS; }
int cuDeviceGetUuid(char *uuid, int device) { return memset(uuid, device + 1, UUID_BYTES), SUCCESS; }
int cuDeviceGetUuid_v2(char *uuid, int device) { return cuDeviceGetUuid(uuid, device); }
int cuGetErrorString(int status, const char **text) { return *text = "the mock driver refuses", SUCCESS; }
int nvrtcVersion(int *major, int *minor) { return *major = 13, *minor = 0, SUCCESS; }
