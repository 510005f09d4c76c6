#!/usr/bin/env bash
# Saves one sound in every way that the tests read: 3 s at half of full scale, first 440 Hz and
# from 1.5 s on 1000 Hz.
#
#   make_recordings.sh FFMPEG FOLDER
set -euo pipefail

ffmpeg=("$1" -nostdin -loglevel error -y)
mkdir -p "$2"
cd "$2"

tones="0.5*sin(2*PI*t*if(lt(t\,1.5)\,440\,1000))"
sound=(-f lavfi -i "aevalsrc=$tones:s=48000:d=3")
picture=(-f lavfi -i testsrc=s=64x48:r=10:d=3)
stereo=(-af 'pan=stereo|c0=c0|c1=c0')
video_first=(-map 1 -map 0)

# One run writes them all, because ffmpeg is slow to start.
"${ffmpeg[@]}" "${sound[@]}" "${picture[@]}" -f lavfi -i testsrc=s=64x48:r=1:d=1 \
  -f lavfi -i testsrc=s=64x48:r=10:d=8 -f lavfi -i anullsrc=cl=mono:d=3 \
  -map 0 -ar 8000 -c:a pcm_u8 u8.wav \
  -map 0 -ar 16000 s16.wav \
  -map 0 -ar 44100 "${stereo[@]}" -c:a pcm_s24le s24.wav \
  -map 0 -ar 192000 -c:a pcm_s32le s32.wav \
  -map 0 -ar 22050 -c:a pcm_f32le f32.wav \
  -map 0 -ar 11025 -c:a pcm_f64le f64.wav \
  -map 0 -ar 8000 -c:a pcm_mulaw mulaw.wav \
  -map 0 -ar 8000 -c:a pcm_alaw alaw.wav \
  -map 0 -c:a adpcm_ima_wav ima_adpcm.wav \
  -map 0 -c:a adpcm_ms ms_adpcm.wav \
  -map 0 -rf64 always rf64.wav \
  -map 0 pcm.w64 \
  -map 0 pcm.aiff \
  -map 0 pcm.au \
  -map 0 -c:a alac alac.caf \
  -map 0 -c:a alac alac.m4a \
  -map 0 -sample_fmt s16 plain.flac \
  -map 0 -ar 44100 "${stereo[@]}" plain.mp3 \
  -map 0 -write_xing 0 no_length.mp3 \
  -map 0 -map 2 -c:v png cover_art.mp3 \
  -map 0 -map 2 -c:v png -disposition:v attached_pic cover_art.m4a \
  -map 0 plain.mp2 \
  -map 0 adts.aac \
  -map 0 index_last.m4a \
  -map 0 -movflags faststart index_first.m4a \
  -map 0 -movflags empty_moov -frag_duration 500000 fragments.m4a \
  -map 0 -page_duration 200000 vorbis.ogg \
  -map 0 -page_duration 200000 plain.opus \
  -map 0 -c:a libopus -live 1 no_duration.webm \
  -map 0 plain.wma \
  -map 0 plain.ac3 \
  -map 0 plain.eac3 \
  -map 0 -strict experimental plain.dts \
  -map 0 -ar 44100 "${stereo[@]}" -b:a 1411200 -strict experimental for_wav.dts \
  -map 0 plain.wv \
  "${video_first[@]}" -c:v mpeg4 video.mp4 \
  "${video_first[@]}" -c:v mpeg4 -movflags faststart index_first.mp4 \
  "${video_first[@]}" -c:v libvpx -c:a libopus video.webm \
  "${video_first[@]}" -c:v mpeg4 -c:a eac3 eac3.mkv \
  "${video_first[@]}" -c:v mpeg4 -c:a dca -strict experimental dts.mkv \
  "${video_first[@]}" -c:a aac video.flv \
  "${video_first[@]}" -c:a aac aac.ts \
  "${video_first[@]}" -c:a ac3 ac3.ts \
  "${video_first[@]}" -c:a aac -mpegts_flags latm latm.ts \
  "${video_first[@]}" -r 25 video.mpg \
  "${video_first[@]}" video.avi \
  "${video_first[@]}" video.wmv \
  -map 3 -map 0 -c:v mpeg4 longer_video.mkv \
  -map 3 -map 0 -c:v mpeg4 longer_video.mp4 \
  -map 4 -map 0 -c:a flac -disposition:0 0 -disposition:1 default second_track.mka \
  -map 0 -af 'pan=5.1|FC=c0' centre_only.ac3 \
  -map 0 -t 1.5 -ar 44100 "${stereo[@]}" first_half.aac \
  -map 0 -ss 1.5 -ar 16000 second_half.aac \
  -map 1 -c:v mpeg4 mute.mp4 \
  -map 1 mute.flv \
  -map 1 mute.ts \
  -map 0 -t 0 no_samples.flac
cat first_half.aac second_half.aac >changing_rate.aac

# The sound starts 2 s after the pictures, and drops out for 5 s after its first second.
outputs=()
for output in aac:late.mp4 libopus:late.webm flac:late.mkv ac3:late.ts aac:late.flv mp2:late.mpg; do
  outputs+=(-map 1 -map 0 -af 'asetpts=PTS+(2+5*gte(T\,1))/TB' -r 25 -c:a "${output%:*}" "${output#*:}")
done
"${ffmpeg[@]}" "${sound[@]}" -f lavfi -i testsrc=s=64x48:r=25:d=10 "${outputs[@]}"

# Long enough for several of the decoder's runs, and never the same twice.
sweep='0.3*sin(2*PI*(200*t+20*t*t))'
"${ffmpeg[@]}" -f lavfi -i "aevalsrc=$sweep|0.5*$sweep:s=44100:d=65" -f lavfi -i anoisesrc=a=0.02:d=65:r=44100:seed=1 \
  -filter_complex 'amerge,pan=stereo|c0=c0+c2|c1=c1,asplit=7[a][b][c][d][e][f][g]' \
  -map '[a]' long.wav \
  -map '[b]' -ar 11025 -c:a pcm_s24le long_slow.wav \
  -map '[c]' -sample_fmt s16 long.flac \
  -map '[d]' -compression_level 9 long.mp3 \
  -map '[e]' -aac_coder fast -movflags faststart long.m4a \
  -map '[f]' -compression_level 0 long.opus \
  -map '[g]' -compression_level 0 -application voip -b:a 12k long_voice.opus
# What one decoder makes of each from end to end.
for name in long.mp3 long.m4a long.opus long_voice.opus; do
  "${ffmpeg[@]}" -i "$name" -c:a pcm_f32le "$name.wav"
done

# A writer to a pipe cannot go back to fill in lengths.
for format in wav flac matroska; do
  "${ffmpeg[@]}" "${sound[@]}" -f "$format" - >"piped.$format"
done
"${ffmpeg[@]}" "${sound[@]}" -rf64 always -f wav - >piped_rf64.wav
