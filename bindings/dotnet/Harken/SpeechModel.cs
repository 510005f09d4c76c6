using System.Runtime.CompilerServices;
using Harken.Interop;

namespace Harken;

/// <summary>A model on its device. Load one and share it: calls from any number of threads are batched together.</summary>
public sealed class SpeechModel : IDisposable
{
    /// <summary>Mono samples at this rate need no converting.</summary>
    public const int SampleRate = 16000;

    // Enough to fill a GPU, and well within a process's limit on open files.
    private const int MostOpenInputs = 256;

    private static int hasWarnedOfGpu;

    private readonly CancellationTokenSource closing = new();
    private readonly Action<HarkenLogLevel, string>? log;

    private SpeechModel(string name, ModelHandle handle, Action<HarkenLogLevel, string>? log) =>
        (Name, Handle, this.log) = (name, handle, log);

    /// <summary>As it was given. Under "auto", <see cref="Transcript.Model"/> says which model ran.</summary>
    public string Name { get; }

    /// <summary>What was chosen, and why. It changes if a card fails and the model moves on.</summary>
    public unsafe DeviceInfo Device
    {
        get
        {
            using Call call = Begin();
            using var lease = new Lease(Handle);
            NativeModelInfo* info;
            call.Check(Native.harken_model_describe(Handle, &info));
            bool isCpu = info->Card < 0;
            Backend backend = isCpu ? Backend.Cpu : Native.Text(info->Kernels) == "cuda13" ? Backend.Cuda13 : Backend.Cuda12;
            return new(backend, Native.Text(info->Device), isCpu ? null : info->Card, Native.Text(info->Reason), info->GpuUnused != 0);
        }
    }

    internal ModelHandle Handle { get; }

    /// <summary>Downloads what is missing, and loads it.</summary>
    /// <param name="name">
    /// A name such as "whisper-base", OWNER/NAME on Hugging Face, a GGUF file or a Whisper folder. "auto" picks a
    /// model for each input by its language, and loads it then.
    /// </param>
    /// <param name="options">The device, and the folder for downloads.</param>
    /// <param name="progress">Gets the progress of downloads.</param>
    /// <param name="cancellationToken">Stops a download. The next attempt resumes it.</param>
    /// <exception cref="BackendNotFoundException">No backend package is installed.</exception>
    /// <exception cref="HarkenException">The model or the device cannot be had.</exception>
    public static unsafe SpeechModel Load(
        string name = "auto",
        ModelOptions? options = null,
        IProgress<HarkenProgress>? progress = null,
        CancellationToken cancellationToken = default)
    {
        ArgumentException.ThrowIfNullOrEmpty(name);
        options ??= new();
        using var call = new Call(options.Log, progress, cancellationToken);
        NativeModelOptions native = options.ToNative(call);
        int status = Native.harken_model_load(call.Utf8(name), &native, out ModelHandle handle);
        var model = new SpeechModel(name, handle, options.Log);
        try
        {
            call.Check(status);
            if (model.Device is { GpuUnused: true } device && Interlocked.Exchange(ref hasWarnedOfGpu, 1) == 0)
            {
                call.Write(
                    HarkenLogLevel.Warning,
                    $"a GPU is present, but {name} runs on {device.Name}: {device.Reason}. The package Harken.Backend.Cuda12 "
                        + "has kernels for every supported card, and the preference Backend.Cpu ends this warning.");
            }
            return model;
        }
        catch
        {
            model.Dispose();
            throw;
        }
    }

    /// <inheritdoc cref="Load"/>
    public static Task<SpeechModel> LoadAsync(
        string name = "auto",
        ModelOptions? options = null,
        IProgress<HarkenProgress>? progress = null,
        CancellationToken cancellationToken = default) =>
        Background.Run(() => Load(name, options, progress, cancellationToken), cancellationToken);

    /// <summary>Transcribes one input to its end.</summary>
    /// <param name="audio">A path, a file's bytes, a stream, or <see cref="AudioInput.FromSamples"/>.</param>
    /// <param name="options">The language, hotwords and so on.</param>
    /// <param name="progress">Gets the seconds done, about 20 times a second, and what "auto" downloads.</param>
    /// <param name="cancellationToken">Ends the call once the running step has ended.</param>
    /// <exception cref="HarkenException">The input or an option is at fault, or the device failed.</exception>
    /// <exception cref="ObjectDisposedException">The model was disposed, before the call or during it.</exception>
    public Transcript Transcribe(
        AudioInput audio,
        TranscribeOptions? options = null,
        IProgress<HarkenProgress>? progress = null,
        CancellationToken cancellationToken = default) =>
        Run(audio, options, progress, isAsync: false, null, cancellationToken);

    /// <summary>Transcribes samples with full scale at 1, without copying them.</summary>
    /// <param name="samples">All channels together, interleaved.</param>
    /// <param name="sampleRate">In hertz.</param>
    /// <param name="channels">How many are interleaved.</param>
    /// <param name="options">The language, hotwords and so on.</param>
    /// <param name="cancellationToken">Ends the call once the running step has ended.</param>
    public unsafe Transcript Transcribe(
        ReadOnlySpan<float> samples,
        int sampleRate = SampleRate,
        int channels = 1,
        TranscribeOptions? options = null,
        CancellationToken cancellationToken = default)
    {
        fixed (float* first = samples)
        {
            using Call call = Begin(cancellation: cancellationToken);
            NativeAudioOptions sound = new() { Samples = first, Size = (nuint)samples.Length, SampleRate = sampleRate, Channels = channels };
            call.Check(AudioInput.Open(call, sound, out AudioHandle audio));
            return Run(call, audio, options);
        }
    }

    /// <inheritdoc cref="Transcribe(AudioInput, TranscribeOptions, IProgress{HarkenProgress}, CancellationToken)"/>
    public Task<Transcript> TranscribeAsync(
        AudioInput audio,
        TranscribeOptions? options = null,
        IProgress<HarkenProgress>? progress = null,
        CancellationToken cancellationToken = default) =>
        Background.Run(() => Run(audio, options, progress, isAsync: true, null, cancellationToken), cancellationToken);

    /// <summary>Yields each segment once it is final. Leaving the loop stops the work.</summary>
    /// <inheritdoc cref="TranscribeAsync"/>
    public IAsyncEnumerable<Segment> StreamAsync(
        AudioInput audio,
        TranscribeOptions? options = null,
        IProgress<HarkenProgress>? progress = null,
        CancellationToken cancellationToken = default) =>
        Background.Produce<Segment>((give, stop) => Run(audio, options, progress, isAsync: true, give, stop), cancellationToken);

    /// <summary>Transcribes any number of inputs in shared batches. One that fails leaves the others alone.</summary>
    /// <param name="inputs">The inputs.</param>
    /// <param name="options">For all of them.</param>
    /// <param name="progress">Gets the seconds done of one input at a time.</param>
    /// <param name="cancellationToken">Ends the call once the running step has ended.</param>
    /// <returns>A result for each input, in their order.</returns>
    public Task<IReadOnlyList<BatchResult>> TranscribeBatchAsync(
        IEnumerable<AudioInput> inputs,
        TranscribeOptions? options = null,
        IProgress<HarkenProgress>? progress = null,
        CancellationToken cancellationToken = default) =>
        Background.Run<IReadOnlyList<BatchResult>>(
            () => [.. inputs.Chunk(MostOpenInputs).SelectMany(group => RunGroup(group, options, progress, cancellationToken))],
            cancellationToken);

    /// <summary>Opens a stream to push sound into as it arrives, such as from a microphone's callback.</summary>
    /// <param name="live">The sound's rate and channels, and when an utterance ends.</param>
    /// <param name="options">The language, hotwords and so on.</param>
    public LiveSession OpenLive(LiveOptions? live = null, TranscribeOptions? options = null) =>
        new(this, live ?? new(), options ?? TranscribeOptions.Default);

    /// <summary>Pushes each chunk into a live stream, and yields its events as they come.</summary>
    /// <param name="chunks">Interleaved samples with full scale at 1. Each chunk is copied before the next is asked for.</param>
    /// <param name="live">The sound's rate and channels, and when an utterance ends.</param>
    /// <param name="options">The language, hotwords and so on.</param>
    /// <param name="cancellationToken">Drops the work that is left.</param>
    public async IAsyncEnumerable<LiveEvent> TranscribeLiveAsync(
        IAsyncEnumerable<ReadOnlyMemory<float>> chunks,
        LiveOptions? live = null,
        TranscribeOptions? options = null,
        [EnumeratorCancellation] CancellationToken cancellationToken = default)
    {
        using LiveSession session = OpenLive(live, options);
        using var stop = CancellationTokenSource.CreateLinkedTokenSource(cancellationToken);
        CancellationToken stopping = stop.Token;
        Task feeding = Task.Run(() => session.FeedAsync(chunks, stopping), CancellationToken.None);
        try
        {
            await foreach (LiveEvent liveEvent in session.ReadEventsAsync(cancellationToken).ConfigureAwait(false))
            {
                yield return liveEvent;
            }
            await feeding.ConfigureAwait(false);
        }
        finally
        {
            await stop.CancelAsync().ConfigureAwait(false);
        }
    }

    /// <summary>Stops the calls that are running. The model is freed once they and its live sessions have ended.</summary>
    public void Dispose()
    {
        closing.Cancel(); // it has no timer, so it needs no disposing, and later calls may still ask it
        Handle.Dispose();
    }

    internal Call Begin(
        IProgress<HarkenProgress>? progress = null,
        bool isAsync = false,
        Action<Segment>? onSegment = null,
        CancellationToken cancellation = default)
    {
        ObjectDisposedException.ThrowIf(closing.IsCancellationRequested, this);
        return new(log, progress, cancellation) { Closing = closing.Token, IsAsync = isAsync, OnSegment = onSegment };
    }

    private Transcript Run(
        AudioInput audio,
        TranscribeOptions? options,
        IProgress<HarkenProgress>? progress,
        bool isAsync,
        Action<Segment>? onSegment,
        CancellationToken cancellation)
    {
        ArgumentNullException.ThrowIfNull(audio);
        using Call call = Begin(progress, isAsync, onSegment, cancellation);
        call.Check(audio.Open(call, out AudioHandle opened));
        return Run(call, opened, options);
    }

    private unsafe Transcript Run(Call call, AudioHandle audio, TranscribeOptions? options)
    {
        NativeTranscribeOptions request = (options ?? TranscribeOptions.Default).ToNative(call);
        call.Check(Native.harken_transcribe(Handle, audio, &request, out ResultHandle result));
        return new(result);
    }

    private unsafe BatchResult[] RunGroup(
        AudioInput[] inputs, TranscribeOptions? options, IProgress<HarkenProgress>? progress, CancellationToken cancellation)
    {
        using Call call = Begin(progress, isAsync: true, null, cancellation);
        var outcomes = new BatchResult[inputs.Length];
        List<(int Index, AudioHandle Audio)> opened = [];
        for (int i = 0; i < inputs.Length; ++i)
        {
            if (call.ErrorOf(inputs[i].Open(call, out AudioHandle audio)) is { } error)
            {
                outcomes[i] = new(null, error);
            }
            else
            {
                opened.Add((i, audio));
            }
        }

        NativeTranscribeOptions request = (options ?? TranscribeOptions.Default).ToNative(call);
        nint[] audios = [.. opened.Select(input => input.Audio.DangerousGetHandle())];
        var pointers = new nint[audios.Length];
        int status;
        fixed (nint* given = audios, taken = pointers)
        {
            status = Native.harken_transcribe_batch(Handle, given, (nuint)audios.Length, &request, taken);
        }
        ResultHandle[] results = Array.ConvertAll(pointers, result => new ResultHandle(result));
        HarkenException? firstError = call.ErrorOf(status);
        foreach (((int index, AudioHandle audio), ResultHandle result) in opened.Zip(results))
        {
            // With neither a result nor an error of the input's own, the call failed as a whole.
            outcomes[index] = result.IsInvalid
                ? new(null, call.ErrorOf(Native.harken_audio_status(audio)) ?? throw firstError!)
                : new(new(result), null);
        }
        return outcomes;
    }
}
