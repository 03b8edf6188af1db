// Vendor extensions: operations and operand types in a vendor's own namespace.
#ifndef NEURON_DELEGATE_NATIVE_GRAPH_EXTENSIONS_H_
#define NEURON_DELEGATE_NATIVE_GRAPH_EXTENSIONS_H_

#include <array>

#include "neuron_delegate/native/graph/graph.h"
#include "neuron_delegate/native/graph/operations.h"

namespace neuron_delegate {

// Everything about one extension operation. Builder::Emit checks operands against it,
// docs/extensions.md is generated from it, and a test requires a case that emits it.
struct Extension {
  struct Input {
    const char* name = nullptr;
    Types types = 0;
  };

  const char* name;
  Code code;
  // If set, `name` goes as one more input, of this type: MediaTek has one code for all its ops.
  Code name_operand;
  const char* doc;
  std::array<Input, 16> inputs;  // Up to the first without a name.
};

namespace extension {

inline constexpr Types kFloat = Bit(OperandType::kScalarFloat32);
inline constexpr Types kInt = Bit(OperandType::kScalarInt32);
inline constexpr Types kFlag = Bit(OperandType::kScalarBool);

constexpr Extension MediaTek(const char* name, const char* doc,
                             const std::array<Extension::Input, 16>& inputs) {
  const char* const general = "com.mediatek.general_operation";
  return {name, {0x0000, general}, {0x0100, general}, doc, inputs};
}

inline constexpr Extension kRequantize =
    MediaTek("requantizemtk", "QUANTIZE between uint8 and int8.", {{{"input", kQ8}}});

inline constexpr Extension kSquaredDifference =
    MediaTek("MTKEXT_SQUARED_DIFFERENCE", "SQUARED_DIFFERENCE, with broadcasting.",
             {{{"a", kReal}, {"b", kReal}}});

inline constexpr Extension kRsqrt =
    MediaTek("MTKEXT_RSQRT", "RSQRT on quantized data.", {{{"input", kQ8}}});

inline constexpr Extension kUnpack =
    MediaTek("unpackmtk", "UNPACK: one output for each position along the axis.",
             {{{"input", kReal}, {"axis", kInt}}});

inline constexpr Extension kReverse =
    MediaTek("reversemtk", "REVERSE_V2 along one axis.", {{{"input", kReal}, {"axis", kI32}}});

inline constexpr Extension kMirrorPad =
    MediaTek("mirrorpadmtk", "MIRROR_PAD. Mode 1 reflects; mode 2 repeats the edge as well.",
             {{{"input", kReal}, {"paddings", kI32}, {"mode", kInt}}});

inline constexpr Extension kRmsNorm = MediaTek(
    "MTKEXT_RMS_NORMALIZATION", "The composite op odml.rms_norm.",
    {{{"input", kF32}, {"axis", kI32}, {"gamma", kF32}, {"beta", kF32}, {"epsilon", kFloat}}});

inline constexpr Extension kDetection = MediaTek(
    "detectionpostprocessingmtk",
    "The custom op TFLite_Detection_PostProcess. Returns scores, boxes, classes and count.",
    {{{"scores", kF32 | kU8},
      {"boxes", kF32 | kU8},
      {"anchors", kF32 | kU8},
      {"y_scale", kFloat},
      {"x_scale", kFloat},
      {"h_scale", kFloat},
      {"w_scale", kFloat},
      {"regular_nms", kFlag},
      {"max_detections", kInt},
      {"max_classes_per_detection", kInt},
      {"detections_per_class", kInt},
      {"score_threshold", kFloat},
      {"iou_threshold", kFloat},
      {"background_is_a_label", kFlag}}});

inline constexpr const Extension* kAll[] = {&kRequantize, &kSquaredDifference, &kRsqrt,
                                            &kUnpack,     &kReverse,           &kMirrorPad,
                                            &kRmsNorm,    &kDetection};

}  // namespace extension
}  // namespace neuron_delegate

#endif  // NEURON_DELEGATE_NATIVE_GRAPH_EXTENSIONS_H_
