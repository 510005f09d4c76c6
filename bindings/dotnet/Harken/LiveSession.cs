using System.Buffers;
using Harken.Interop;

namespace Harken;

/// <summary>The sound of a live stream, and how it is cut into utterances.</summary>
public sealed record LiveOptions
{
    /// <summary>In hertz.</summary>
    public int SampleRate { get; init; } = SpeechModel.SampleRate;

    /// <summary>How many are interleaved. They are mixed.</summary>
    public int Channels { get; init; } = 1;

    /// <summary>The sound between two partial texts: by default 300 ms, and <see cref="Timeout.InfiniteTimeSpan"/> for none.</summary>
    public TimeSpan? PartialInterval { get; init; }

    /// <summary>The silence that ends an utterance, from 0.3 to 10 s. By default 0.8 s.</summary>
    public TimeSpan? Pause { get; init; }

    /// <summary>Gets the progress of what "auto" downloads.</summary>
    public IProgress<HarkenProgress>? Progress { get; init; }
}

/// <summary>Each utterance has these in order, with any number of partial texts.</summary>
public enum LiveEventKind
{
    /// <summary>Speech has begun.</summary>
    Started,

    /// <summary>The text so far, which replaces the last partial one.</summary>
    Partial,

    /// <summary>Speech has ended.</summary>
    Stopped,

    /// <summary>The utterance's text, which is empty if it was no speech after all.</summary>
    Final,
}

/// <summary>Something that happened in a live stream.</summary>
/// <param name="Kind">What it was.</param>
/// <param name="Utterance">From 0.</param>
/// <param name="Segment">The times, from the first sample on, and any text.</param>
/// <param name="AddedText">What a final event adds to the text so far, with any space before it.</param>
public sealed record LiveEvent(LiveEventKind Kind, long Utterance, Segment Segment, string AddedText);

/// <summary>Sound that is transcribed while it arrives. Any thread may push, and pushing never waits.</summary>
public sealed class LiveSession : IDisposable
{
    private const int End = 4;

    private readonly SpeechModel model;
    private readonly LiveHandle handle;
    private readonly IProgress<HarkenProgress>? progress;
    private int hasReader;
    private int isDisposed;

    internal unsafe LiveSession(SpeechModel model, LiveOptions live, TranscribeOptions options)
    {
        (this.model, progress) = (model, live.Progress);
        using Call call = model.Begin();
        using var lease = new Lease(model.Handle);
        NativeTranscribeOptions request = options.ToNative(call);
        var sound = new NativeLiveOptions
        {
            StructSize = (uint)sizeof(NativeLiveOptions),
            SampleRate = live.SampleRate,
            Channels = live.Channels,
            PartialMs = checked((int)(live.PartialInterval?.TotalMilliseconds ?? 0)),
            PauseMs = checked((int)(live.Pause?.TotalMilliseconds ?? 0)),
        };
        int status = Native.harken_live_open(model.Handle, &request, &sound, out handle);
        if (!handle.IsInvalid)
        {
            handle.Model = new Lease(model.Handle);
        }
        call.Check(status);
    }

    /// <summary>The sound that waits to be looked at. None is dropped, so a fast source should pause while it grows.</summary>
    public TimeSpan Backlog => Segment.Time(Native.harken_live_backlog(handle));

    /// <summary>Copies samples with full scale at 1.</summary>
    /// <param name="samples">All channels together, interleaved.</param>
    public unsafe void Push(ReadOnlySpan<float> samples)
    {
        using Call call = model.Begin();
        fixed (float* first = samples)
        {
            call.Check(samples.IsEmpty ? 0 : Native.harken_live_push(handle, first, (nuint)samples.Length));
        }
    }

    /// <summary>Copies 16-bit samples, as microphones give them.</summary>
    /// <param name="samples">All channels together, interleaved.</param>
    public void Push(ReadOnlySpan<short> samples)
    {
        using IMemoryOwner<float> rented = MemoryPool<float>.Shared.Rent(samples.Length);
        Span<float> floats = rented.Memory.Span[..samples.Length];
        for (int i = 0; i < samples.Length; ++i)
        {
            floats[i] = samples[i] / 32768f;
        }
        Push(floats);
    }

    /// <summary>Says that no more sound will come.</summary>
    public void Finish()
    {
        using Call call = model.Begin();
        call.Check(Native.harken_live_finish(handle));
    }

    /// <summary>Does the work, and yields each event until the last one after <see cref="Finish"/>. It can be read once.</summary>
    /// <param name="cancellationToken">Ends the session, as leaving the loop does.</param>
    public IAsyncEnumerable<LiveEvent> ReadEventsAsync(CancellationToken cancellationToken = default) =>
        Background.Produce<LiveEvent>(TakeEvents, cancellationToken);

    /// <summary>Drops the work that is left.</summary>
    public void Dispose()
    {
        if (Interlocked.Exchange(ref isDisposed, 1) == 0)
        {
            Native.harken_live_cancel(handle);
            handle.Dispose();
        }
    }

    /// <summary>If the source fails, what came before is still transcribed.</summary>
    internal async Task FeedAsync(IAsyncEnumerable<ReadOnlyMemory<float>> chunks, CancellationToken cancellation)
    {
        try
        {
            await foreach (ReadOnlyMemory<float> chunk in chunks.WithCancellation(cancellation).ConfigureAwait(false))
            {
                Push(chunk.Span);
                while (Backlog.TotalSeconds > 10)
                {
                    await Task.Delay(2, cancellation).ConfigureAwait(false);
                }
            }
        }
        finally
        {
            Finish();
        }
    }

    private unsafe void TakeEvents(Action<LiveEvent> give, CancellationToken cancellation)
    {
        if (Interlocked.Exchange(ref hasReader, 1) != 0)
        {
            throw new InvalidOperationException("A live session's events can be read only once.");
        }
        using Call call = model.Begin(progress, cancellation: cancellation);
        using var lease = new Lease(handle);
        using var either = CancellationTokenSource.CreateLinkedTokenSource(cancellation, call.Closing);
        using CancellationTokenRegistration waking = either.Token.Register(() => Native.harken_live_cancel(handle));
        while (true)
        {
            NativeLiveEvent* next;
            int status = Native.harken_live_next(handle, -1, &next);
            ObjectDisposedException.ThrowIf(Volatile.Read(ref isDisposed) != 0, this);
            call.Check(status);
            if (next->Kind == End)
            {
                return;
            }
            give(new((LiveEventKind)next->Kind, (long)next->Utterance, Segment.Read(next->Segment), Native.Text(next->AddedText)));
        }
    }
}
