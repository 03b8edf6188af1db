"""Writes a few small Keras models into a folder, through TensorFlow's own converter."""

import sys
from pathlib import Path

import keras
import numpy as np
import tensorflow as tf
from keras import layers, ops


def segmenter():
    image = keras.Input((12, 20, 3), batch_size=1)
    wide = layers.Conv2D(8, 3, strides=2, padding="same", activation="hard_swish")(image)
    deep = layers.DepthwiseConv2D(3, padding="same", dilation_rate=2, activation="relu6")(wide)
    gate = layers.Dense(8, activation="sigmoid")(layers.GlobalAveragePooling2D(keepdims=True)(deep))
    grown = layers.Conv2DTranspose(4, 3, strides=2, padding="same")(wide + deep * gate)
    skipped = layers.UpSampling2D(interpolation="bilinear")(layers.LeakyReLU(0.1)(wide))
    return keras.Model(image, layers.Concatenate()([grown, skipped]))


def transformer():
    tokens = keras.Input((6, 48), batch_size=2)
    normal = layers.LayerNormalization()(tokens)
    attended = tokens + layers.MultiHeadAttention(3, 8)(normal, normal, use_causal_mask=True)
    hidden = ops.gelu(layers.Dense(32)(attended), approximate=True)
    return keras.Model(tokens, layers.Dense(48)(hidden)[:, -1, ::2])


def recurrent():
    steps = keras.Input((3, 5), batch_size=2)
    return keras.Model(steps, layers.Dense(7, "softmax")(layers.GRU(4, unroll=True)(steps)))


def convert(model, weights):
    converter = tf.lite.TFLiteConverter.from_keras_model(model)
    if weights != "float32":
        converter.optimizations = [tf.lite.Optimize.DEFAULT]
    if weights == "float16":
        converter.target_spec.supported_types = [tf.float16]
    if weights == "int8":
        samples = np.random.default_rng(0).random((8, 1, *model.input_shape), np.float32)
        converter.representative_dataset = lambda: map(list, samples)
    return converter.convert()


if __name__ == "__main__":
    keras.utils.set_random_seed(0)
    for name in sys.argv[2:]:
        network, weights = name.split("-")
        Path(sys.argv[1], f"{name}.tflite").write_bytes(convert(globals()[network](), weights))
