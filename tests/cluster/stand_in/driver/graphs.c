/* CUDA graphs. Work runs when it is captured, so a graph is empty. What is checked is that the host waits for nothing
   during a capture, which a real driver refuses. */

#include "stand_in.h"

static const Stream *capturing;

void require_no_capture(const char *call) {
    if (capturing) violation("%s is called during a capture", call);
}

API int cuStreamBeginCapture_v2(const Stream *stream, int mode) {
    CALL;
    require_no_capture(call);
    capturing = stream;
    return SUCCESS;
}

API int cuStreamEndCapture(const Stream *stream, void **graph) {
    CALL;
    if (capturing != stream) violation("a capture ends on a stream on which it has not begun");
    capturing = NULL;
    return SUCCESS;
}

API int cuGraphInstantiateWithFlags(const void **executable, void *graph, uint64_t flags) {
    CALL;
    *executable = &capturing;
    return SUCCESS;
}

API int cuGraphLaunch(void *executable, Stream *stream) {
    CALL;
    queue_operation(stream);
    return SUCCESS;
}

API int cuGraphGetNodes(void *graph, void *nodes, size_t *count) { return SUCCESS; }
API int cuGraphExecUpdate_v2(void *executable, void *graph, void *outcome) { return SUCCESS; }
API int cuGraphDestroy(void *graph) { return SUCCESS; }
API int cuGraphExecDestroy(void *executable) { return SUCCESS; }
