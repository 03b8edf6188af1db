// Ops that reshape, join, split, repeat or pad.
#include <algorithm>

#include "neuron_delegate/native/ops/arithmetic.h"
#include "neuron_delegate/native/ops/movement.h"
#include "neuron_delegate/native/ops/table.h"

namespace neuron_delegate::ops {
namespace {

bool CheckAmounts(Builder& b, const Ints& amounts) {
  const int least = amounts.empty() ? 0 : *std::min_element(amounts.begin(), amounts.end());
  if (least < 0) b.Refuse(why::kParameter, "a padding amount is ", least);
  return least >= 0;
}

// One for each axis of `x`, which for a scalar is one more than TFLite has.
Ints PerAxis(Builder& b, int input, Value x, int each, int fill) {
  Ints values = b.ints(input);
  values.resize(x.rank() * each, fill);
  return values;
}

}  // namespace

void LowerReshape(Builder& b) { Store(Load(b, 0)); }

void LowerTranspose(Builder& b) {
  const Value x = Load(b, 0);
  Ints permutation = PerAxis(b, 1, x, 1, 0), seen(x.rank());
  for (int& axis : permutation) {
    axis = x.axis(axis);
    if (seen[axis]++) return b.Refuse(why::kParameter, "the permutation repeats axis ", axis);
  }
  Store(Transpose(x, permutation));
}

void LowerConcatenation(Builder& b) {
  Values parts;
  for (int i = 0; i < b.input_count(); ++i) parts.push_back(Load(b, i));
  const Format format = b.output_format() == kBool ? kBytes : b.output_format();
  Store(Concatenate(parts, b.params<ConcatenationParams>().axis, format));
}

void LowerPack(Builder& b) {
  const Shape shape = b.output_shape();
  int axis = b.params<PackParams>().axis;
  if (axis < 0) axis += shape.size();
  Values parts;
  for (int i = 0; i < b.input_count(); ++i) {
    parts.push_back(Reshape(Load(b, i), Resized(shape, axis, 1)));
  }
  Store(Concatenate(parts, axis, parts[0].format()));
}

void LowerUnpack(Builder& b) {
  const Value x = Load(b, 0);
  const int axis = x.axis(b.params<PackParams>().axis);
  Values parts;
  if (x.rank() > 1 && x.rank() <= kMaxRank && b.Has(extension::kUnpack, x)) {
    for (int i = 0; i < b.output_count(); ++i) {
      parts.push_back(b.Temporary(x.format(), b.output_shape(i)));
    }
    b.Emit(extension::kUnpack, {x, b.Int(axis)}, parts);
  } else {
    parts = Split(x, axis, b.output_count());
  }
  for (int i = 0; i < b.output_count(); ++i) Store(parts[i], i);
}

void LowerSplit(Builder& b) {
  const Values parts = Split(Load(b, 1), b.ints(0)[0], b.output_count());
  for (int i = 0; i < b.output_count(); ++i) Store(parts[i], i);
}

void LowerSplitV(Builder& b) {
  const Value x = Load(b, 0);
  const int axis = x.axis(b.ints(2)[0]);
  for (int i = 0, begin = 0; i < b.output_count(); ++i) {
    const int size = b.output_shape(i)[axis];
    Store(Slice(x, axis, {begin, size}), i);
    begin += size;
  }
}

void LowerTile(Builder& b) {
  const Value x = Load(b, 0);
  Store(Tile(x, PerAxis(b, 1, x, 1, 1)));
}

void LowerBroadcastTo(Builder& b) { Store(Expand(Load(b, 0), b.output_shape())); }

void LowerFill(Builder& b) { Store(Expand(Load(b, 1), b.output_shape())); }

void LowerReverse(Builder& b) {
  Value x = Load(b, 0);
  for (const int axis : b.ints(1)) {
    if (axis < -x.rank() || axis >= x.rank()) {
      return b.Refuse(why::kParameter, "axis ", axis, " is outside rank ", x.rank());
    }
    x = Reverse(x, axis);
  }
  Store(x);
}

void LowerPad(Builder& b) {
  const Value x = b.input(0);
  const Ints amounts = PerAxis(b, 1, x, 2, 0);
  if (!CheckAmounts(b, amounts)) return;
  if (!b.has_input(2)) return b.Return(Pad(x, amounts));
  const Value fill = b.input(2);
  if (!fill.constant()) return b.Refuse(why::kDynamic, "input 2 is not constant");
  const Value scalar = x.is(kF32)  ? b.Float(*fill.data<float>())
                       : x.is(kU8) ? b.Int(*fill.data<uint8_t>())
                                   : b.Int(*fill.data<int8_t>());
  b.Return(Pad(x, amounts, scalar));
}

void LowerMirrorPad(Builder& b) {
  Value x = b.input(0);
  const Ints amounts = PerAxis(b, 1, x, 2, 0);
  if (!CheckAmounts(b, amounts)) return;
  const int mode = b.params<MirrorPadParams>().mode;
  const int edge = mode == 1;  // Reflection leaves the edge out.
  for (size_t i = 0; i < amounts.size(); ++i) {
    if (amounts[i] > x.dim(i / 2) - edge) {
      return b.Refuse(why::kParameter, "it pads a size of ", x.dim(i / 2), " by ", amounts[i]);
    }
  }
  const Value pairs = b.Vector(amounts, {x.rank(), 2});
  if (x.rank() <= kMaxRank && b.Has(op::kMirrorPad, x)) {
    return b.Return(b.Apply(op::kMirrorPad, {x, pairs, b.Int(mode - 1)}, b.output_shape()));
  }
  if (x.rank() <= kMaxRank && b.Has(extension::kMirrorPad, x)) {
    return b.Return(
        b.Apply(extension::kMirrorPad, {x, pairs, b.Int(mode)}, b.output_shape(), x.format()));
  }
  for (int axis = 0; axis < x.rank(); ++axis) {
    const int before = amounts[2 * axis], after = amounts[2 * axis + 1];
    Values parts;
    if (before > 0) parts.push_back(Slice(x, axis, {before - 1 + edge, before, -1}));
    parts.push_back(x);
    if (after > 0) parts.push_back(Slice(x, axis, {x.dim(axis) - 1 - edge, after, -1}));
    x = Concatenate(parts, axis, x.format());
  }
  b.Return(x);
}

}  // namespace neuron_delegate::ops
