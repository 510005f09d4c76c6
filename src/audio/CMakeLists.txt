find_package(FFmpeg REQUIRED)

add_library(
  harken_audio STATIC
  audio_source.cpp
  byte_input.cpp
  byte_source.cpp
  container_bytes.cpp
  damage_watch.cpp
  decoder.cpp
  demuxer.cpp
  ffmpeg.cpp
  file_clock.cpp
  mixing.cpp
  packet_decoder.cpp
  resampler.cpp)
target_link_libraries(harken_audio PUBLIC harken_base PRIVATE FFmpeg::avformat FFmpeg::avcodec
                                                              FFmpeg::swresample FFmpeg::avutil)
# MinGW's fseeko stops at 2 GB without it.
target_compile_definitions(harken_audio PRIVATE _FILE_OFFSET_BITS=64)
