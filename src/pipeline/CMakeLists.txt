add_library(harken_pipeline STATIC
  endpointer.cpp
  engine.cpp
  job.cpp
  live.cpp
  loudness.cpp
  model_choice.cpp
  packer.cpp
  partials.cpp
  placement.cpp
  port_endpointer.cpp
  recording.cpp
  sample_stream.cpp
  scheduler.cpp
  speech_finder.cpp
  stages.cpp
  transcribe.cpp)
target_link_libraries(harken_pipeline PUBLIC harken_audio harken_devices harken_hub harken_models)
