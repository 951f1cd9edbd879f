// What PyTorch's values cannot show of mlp: its dropout, which is random.
#include <math.h>

#include "tests/ops/model.h"

// clang-format off
static const char chain_of_three[] =
    NODE("x", "constant", "", ", 'value': 1, 'shape': [10000, 1]")
    NODE("h", "mlp", "'x'", ", 'units': [1, 1, 1], 'activation': 'none', 'dropout': 0.5")
    NODE("gain", "mul", "'h/0/kernel', 'h/1/kernel', 'h/2/kernel'", "")
    NODE("kept", "div", "'h', 'gain'", "") NODE("squares", "square", "'kept'", "")
    NODE("train", "sgd", "'y'", ", 'learning_rate': 0") Y("reduce_mean", "'squares'", "");
// clang-format on

static float mean_square(const char *const *fetches) {
    test_model model = test_model_open(chain_of_three, (test_machine){0});
    weft_call *call = test_model_prepare(&model, NULL, fetches);
    CHECK_OK(weft_call_run(call, NULL, NULL));
    float result = *(const float *)weft_call_result(call, 0)->data;
    weft_call_free(call);
    test_model_close(&model);
    return result;
}

// Two independent dropouts keep a quarter of the rows, at four times their size. One dropout would
// give 2, and three, or two with one mask, would give 8.
TEST(an_mlp_drops_out_between_layers_and_only_in_training) {
    CHECK(fabsf(mean_square(NAMES("y", "train")) - 4) < 0.4F);
    CHECK(fabsf(mean_square(NAMES("y")) - 1) < 1e-5F);
}
