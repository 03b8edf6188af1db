exports_files(["tflite.BUILD"])
