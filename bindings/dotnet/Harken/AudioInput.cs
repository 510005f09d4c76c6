using Harken.Interop;

namespace Harken;

/// <summary>Something to transcribe. A path, a file's bytes and a stream convert to it by themselves.</summary>
public sealed record AudioInput
{
    private string? path;
    private ReadOnlyMemory<byte> bytes;
    private Stream? stream;
    private ReadOnlyMemory<float>? samples;
    private int sampleRate;
    private int channels;

    private AudioInput()
    {
    }

    /// <summary>From 1, among a video's sound tracks. By default, the one that the file marks so.</summary>
    public int? Track { get; init; }

    /// <summary>Whether each channel is transcribed apart, as for the two sides of a call.</summary>
    public bool SplitChannels { get; init; }

    /// <summary>What messages and progress reports call it.</summary>
    public string? Name { get; init; }

    /// <inheritdoc cref="FromFile"/>
    public static implicit operator AudioInput(string path) => FromFile(path);

    /// <inheritdoc cref="FromStream"/>
    public static implicit operator AudioInput(Stream stream) => FromStream(stream);

    /// <inheritdoc cref="FromBytes"/>
    public static implicit operator AudioInput(byte[] bytes) => FromBytes(bytes);

    /// <summary>An audio or video file in any supported format, which is recognised by its content.</summary>
    /// <param name="path">The file.</param>
    public static AudioInput FromFile(string path) => new() { path = path ?? throw new ArgumentNullException(nameof(path)) };

    /// <summary>A file's contents. They are not copied.</summary>
    /// <param name="bytes">The whole file.</param>
    public static AudioInput FromBytes(ReadOnlyMemory<byte> bytes) => new() { bytes = bytes };

    /// <summary>A file's contents, read from the stream's position on. The stream need not seek, and is left open.</summary>
    /// <param name="stream">The stream.</param>
    public static AudioInput FromStream(Stream stream) =>
        new() { stream = stream ?? throw new ArgumentNullException(nameof(stream)), Name = (stream as FileStream)?.Name };

    /// <summary>Samples with full scale at 1. They are not copied.</summary>
    /// <param name="samples">All channels together, interleaved.</param>
    /// <param name="sampleRate">In hertz.</param>
    /// <param name="channels">How many are interleaved.</param>
    public static AudioInput FromSamples(ReadOnlyMemory<float> samples, int sampleRate = SpeechModel.SampleRate, int channels = 1) =>
        new() { samples = samples, sampleRate = sampleRate, channels = channels };

    internal static unsafe int Open(Call call, NativeAudioOptions options, out AudioHandle audio)
    {
        options.StructSize = (uint)sizeof(NativeAudioOptions);
        int status = Native.harken_audio_open(&options, out audio);
        call.Own(audio);
        return status;
    }

    /// <summary>The audio lives as long as the call.</summary>
    internal unsafe int Open(Call call, out AudioHandle audio)
    {
        var options = new NativeAudioOptions
        {
            Track = Track ?? 0,
            SplitChannels = SplitChannels ? 1 : 0,
            Name = call.Utf8(Name),
            Path = call.Utf8(path),
            SampleRate = sampleRate,
            Channels = channels,
        };
        if (stream is not null)
        {
            options.Read = &Call.Read;
            options.UserData = call.AddStream(stream);
        }
        else if (samples is { } sound)
        {
            options.Samples = (float*)call.Own(sound.Pin()).Pointer;
            options.Size = (nuint)sound.Length;
        }
        else if (path is null)
        {
            options.Bytes = call.Own(bytes.Pin()).Pointer;
            options.Size = (nuint)bytes.Length;
        }
        return Open(call, options, out audio);
    }
}
