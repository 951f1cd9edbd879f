// ONNX Runtime on one thread, at its quickest: every optimization, shapes that are fixed when the
// session starts, and inputs and outputs that are bound once. bench/serve compiles this.
#include "bench/serving/peer.h"

#if __has_include(<onnxruntime_c_api.h>)
#include <onnxruntime_c_api.h>
#include <stdio.h>
#include <stdlib.h>

struct peer_session {
    OrtSession *session;
    OrtIoBinding *binding;
    OrtRunOptions *options;
};

static const OrtApi *ort;

static void check(OrtStatus *status) {
    if (!status)
        return;
    (void)fprintf(stderr, "ONNX Runtime: %s\n", ort->GetErrorMessage(status));
    exit(EXIT_FAILURE);
}

static OrtSession *load(const char *model, size_t rows) {
    OrtEnv *env = NULL;
    OrtSessionOptions *options = NULL;
    OrtSession *session = NULL;
    check(ort->CreateEnv(ORT_LOGGING_LEVEL_ERROR, "peer", &env));
    check(ort->CreateSessionOptions(&options));
    check(ort->SetIntraOpNumThreads(options, 1));
    check(ort->SetInterOpNumThreads(options, 1));
    check(ort->SetSessionExecutionMode(options, ORT_SEQUENTIAL));
    check(ort->SetSessionGraphOptimizationLevel(options, ORT_ENABLE_ALL));
    check(ort->AddFreeDimensionOverrideByName(options, "rows", (int64_t)rows));
    check(ort->AddSessionConfigEntry(options, "session.set_denormal_as_zero", "1"));
    check(ort->CreateSession(env, model, options, &session));
    ort->ReleaseSessionOptions(options);
    return session;
}

static OrtValue *view(void *data, size_t rows, size_t columns, ONNXTensorElementDataType type) {
    size_t size = type == ONNX_TENSOR_ELEMENT_DATA_TYPE_INT64 ? sizeof(int64_t) : sizeof(float);
    const int64_t shape[] = {(int64_t)rows, (int64_t)columns};
    OrtMemoryInfo *memory = NULL;
    OrtValue *value = NULL;
    check(ort->CreateCpuMemoryInfo(OrtArenaAllocator, OrtMemTypeDefault, &memory));
    check(ort->CreateTensorWithDataAsOrtValue(memory, data, rows * columns * size, shape, 2, type,
                                              &value));
    ort->ReleaseMemoryInfo(memory);
    return value;
}

static peer_session *open_session(const char *model, const peer_batch *batch) {
    const ONNXTensorElementDataType floats = ONNX_TENSOR_ELEMENT_DATA_TYPE_FLOAT;
    const ONNXTensorElementDataType integers = ONNX_TENSOR_ELEMENT_DATA_TYPE_INT64;
    ort = OrtGetApiBase()->GetApi(ORT_API_VERSION);
    peer_session *p = calloc(1, sizeof *p);
    if (!ort || !p)
        abort();
    p->session = load(model, batch->rows);
    check(ort->CreateRunOptions(&p->options));
    check(ort->CreateIoBinding(p->session, &p->binding));
    check(ort->BindInput(p->binding, "counts", view(batch->counts, batch->rows, COUNTS, floats)));
    check(
        ort->BindInput(p->binding, "indices", view(batch->indices, batch->rows, FIELDS, integers)));
    check(ort->BindOutput(p->binding, "click", view(batch->scores, batch->rows, 1, floats)));
    return p;
}

static void run_session(peer_session *p) {
    check(ort->RunWithBinding(p->session, p->options, p->binding));
}

const peer_functions serving_peer = {open_session, run_session};
#endif
