{
  global:
    TfLiteNeuronDelegate*;
    tflite_plugin_*;
  local:
    *;
};
