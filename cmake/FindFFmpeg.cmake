# Finds FFmpeg's libraries, and defines FFmpeg::avformat, FFmpeg::avcodec, FFmpeg::swresample and
# FFmpeg::avutil. A prefix in CMAKE_PREFIX_PATH, such as the static one that packaging/ builds,
# comes before the system's shared libraries.
find_path(FFmpeg_INCLUDE_DIR libavutil/avutil.h)
find_library(FFmpeg_avformat_LIBRARY avformat)
find_library(FFmpeg_avcodec_LIBRARY avcodec)
find_library(FFmpeg_swresample_LIBRARY swresample)
find_library(FFmpeg_avutil_LIBRARY avutil)

include(FindPackageHandleStandardArgs)
find_package_handle_standard_args(
  FFmpeg
  REQUIRED_VARS FFmpeg_avformat_LIBRARY FFmpeg_avcodec_LIBRARY FFmpeg_swresample_LIBRARY
                FFmpeg_avutil_LIBRARY FFmpeg_INCLUDE_DIR
  REASON_FAILURE_MESSAGE
    "On Debian or Ubuntu, install libavformat-dev, libavcodec-dev and libswresample-dev.")

# Static libraries do not record what they need, so the targets do.
function(ffmpeg_import name)
  add_library(FFmpeg::${name} UNKNOWN IMPORTED GLOBAL)
  set_target_properties(
    FFmpeg::${name}
    PROPERTIES IMPORTED_LOCATION ${FFmpeg_${name}_LIBRARY}
               INTERFACE_INCLUDE_DIRECTORIES ${FFmpeg_INCLUDE_DIR}
               INTERFACE_LINK_LIBRARIES "${ARGN}")
  # FFmpeg's assembly links into a shared library only if its symbols stay private there.
  target_link_options(FFmpeg::${name} INTERFACE
                      $<$<PLATFORM_ID:Linux>:LINKER:--exclude-libs=lib${name}.a>)
endfunction()

if(FFmpeg_FOUND AND NOT TARGET FFmpeg::avutil)
  find_package(Threads REQUIRED)
  ffmpeg_import(avutil Threads::Threads $<IF:$<PLATFORM_ID:Windows>,bcrypt,m>)
  ffmpeg_import(swresample FFmpeg::avutil)
  ffmpeg_import(avcodec FFmpeg::swresample)
  ffmpeg_import(avformat FFmpeg::avcodec)
endif()
