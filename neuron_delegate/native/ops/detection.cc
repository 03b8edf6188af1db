// The custom op TFLite_Detection_PostProcess.
#include "neuron_delegate/native/ops/arithmetic.h"
#include "neuron_delegate/native/ops/flexbuffer.h"
#include "neuron_delegate/native/ops/movement.h"
#include "neuron_delegate/native/ops/table.h"

namespace neuron_delegate::ops {

void LowerDetection(Builder& b) {
  if (!b.RequireRanks({3, 3, 2}, {3, 2, 2, 1})) return;
  const auto option = [&b](const char* key, std::optional<double> otherwise = {}) {
    const std::optional<double> value = FlexNumber(b.custom_options(), key);
    if (!value && !otherwise) b.Refuse(why::kParameter, "it has no option ", key);
    return static_cast<float>(value.value_or(otherwise.value_or(0)));
  };
  const auto count = [&](const char* key, std::optional<double> otherwise = {}) {
    const float value = option(key, otherwise);
    if (value >= 1 && value < 1e9f) return static_cast<int>(value);
    b.Refuse(why::kParameter, key, " is ", value);
    return 1;
  };
  const auto real = [&](const char* key, bool can_be_zero = false) {
    const float value = option(key);
    if (!(value > 0 || (can_be_zero && value == 0))) b.Refuse(why::kParameter, key, " is ", value);
    return b.Float(value);
  };
  const int classes_each = count("max_classes_per_detection");
  if (classes_each != 1) b.Refuse(why::kParameter, "max_classes_per_detection is ", classes_each);

  // The runtimes always skip class 0, as the background. Give them one if the model has none.
  Value scores = b.input(1);
  const int background = scores.dim(2) - count("num_classes");
  if (background == 0) {
    scores = Pad(scores, {0, 0, 0, 0, 1, 0});
  } else if (background != 1) {
    b.Refuse(why::kShape, "the scores have ", scores.dim(2), " classes, not num_classes");
  }
  Values inputs = {scores,
                   b.input(0),
                   b.input(2),
                   real("y_scale"),
                   real("x_scale"),
                   real("h_scale"),
                   real("w_scale"),
                   b.Bool(option("use_regular_nms", 0) != 0),
                   b.Int(count("max_detections")),
                   b.Int(classes_each),
                   b.Int(count("detections_per_class", 100)),
                   real("nms_score_threshold", true),
                   real("nms_iou_threshold"),
                   b.Bool(false)};

  // The standard operation takes only float32, and gives the classes and the count as int32.
  const bool standard = !b.Has(extension::kDetection, scores);
  constexpr int kTfLiteOutput[] = {2, 0, 1, 3};  // Of the scores, boxes, classes and count.
  Values outputs;
  for (int i = 0; i < 4; ++i) {
    const Format format = standard && i >= 2 ? kInt32 : kFloat32;
    outputs.push_back(b.Temporary(format, b.output_shape(kTfLiteOutput[i])));
  }
  if (standard) {
    for (int i = 0; i < 3; ++i) inputs[i] = Real(inputs[i]);
    b.Emit(op::kDetection, inputs, outputs);
  } else {
    b.Emit(extension::kDetection, inputs, outputs);
  }
  for (int i = 0; i < 4; ++i) {
    const Value output = outputs[i];
    b.Return(output.is(kI32) ? Map(op::kCast, output, {}, kFloat32) : output, kTfLiteOutput[i]);
  }
}

}  // namespace neuron_delegate::ops
