{
  global: Java_*; TfLiteNeuronDelegate*; tflite_plugin_*;
  local: *;
};
