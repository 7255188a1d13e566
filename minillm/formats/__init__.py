"""Finding, reading and writing files: the hub, model folders, safetensors, GGUF and text."""
