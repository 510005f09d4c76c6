using System.Diagnostics;
using System.Runtime.ExceptionServices;
using System.Runtime.InteropServices;

namespace Harken.Interop;

/// <summary>
/// The scope of native calls on one thread: the memory that they are lent, and the way back from them.
/// An exception cannot cross C, so it cancels the call and is thrown afterwards.
/// </summary>
internal sealed unsafe class Call : IDisposable
{
    // The library calls back on the thread that called it.
    [ThreadStatic]
    private static Call? current;

    private readonly Call? outer = current;
    private readonly List<nint> strings = [];
    private readonly List<IDisposable> owned = [];
    private readonly List<Stream> streams = [];
    private readonly Action<HarkenLogLevel, string>? log;
    private readonly IProgress<HarkenProgress>? progress;
    private readonly CancellationToken cancellation;
    private byte[]? buffer;
    private Exception? failure;

    public Call(
        Action<HarkenLogLevel, string>? log = null,
        IProgress<HarkenProgress>? progress = null,
        CancellationToken cancellation = default)
    {
        cancellation.ThrowIfCancellationRequested();
        (this.log, this.progress, this.cancellation) = (log, progress, cancellation);
        current = this;
    }

    /// <summary>Set when the model is disposed.</summary>
    public CancellationToken Closing { get; init; }

    /// <summary>Whether the thread is Harken's own, and so may wait for a stream's asynchronous reads.</summary>
    public bool IsAsync { get; init; }

    public Action<Segment>? OnSegment { get; init; }

    public List<string> Texts { get; } = [];

    public List<StoredModel> Entries { get; } = [];

    private bool ShouldStop => failure is not null || cancellation.IsCancellationRequested || Closing.IsCancellationRequested;

    public void Dispose()
    {
        // Audio is freed before the memory that it reads is unpinned.
        for (int i = owned.Count - 1; i >= 0; --i)
        {
            owned[i].Dispose();
        }
        strings.ForEach(Marshal.FreeCoTaskMem);
        current = outer;
    }

    public T Own<T>(T resource)
        where T : IDisposable
    {
        owned.Add(resource);
        return resource;
    }

    public byte* Utf8(string? text)
    {
        if (text is null)
        {
            return null;
        }
        if (text.Contains('\0', StringComparison.Ordinal))
        {
            throw new ArgumentException("A path or an option holds a null character.");
        }
        strings.Add(Marshal.StringToCoTaskMemUTF8(text));
        return (byte*)strings[^1];
    }

    /// <summary>Returns the user data for <see cref="Read"/>.</summary>
    public nint AddStream(Stream stream)
    {
        streams.Add(stream);
        return streams.Count - 1;
    }

    /// <summary>Throws if the whole call is to end. Otherwise returns the library's error, if there is one.</summary>
    public HarkenException? ErrorOf(int status)
    {
        if (status != 0)
        {
            cancellation.ThrowIfCancellationRequested();
            ObjectDisposedException.ThrowIf(Closing.IsCancellationRequested, typeof(SpeechModel));
        }
        if (failure is not null)
        {
            ExceptionDispatchInfo.Throw(failure);
        }
        return status == 0 ? null : HarkenException.Of(status, Native.Text(Native.harken_last_error()));
    }

    public void Check(int status)
    {
        if (ErrorOf(status) is { } error)
        {
            throw error;
        }
    }

    /// <summary>A warning is never silent: with no log of the caller's, it goes to standard error.</summary>
    public void Write(HarkenLogLevel level, string message)
    {
        if (level == HarkenLogLevel.Warning)
        {
            Trace.TraceWarning("Harken: " + message);
        }
        if (log is not null)
        {
            log(level, message);
        }
        else if (level == HarkenLogLevel.Warning)
        {
            Console.Error.WriteLine("Harken: warning: " + message);
        }
    }

    [UnmanagedCallersOnly]
    public static void Log(nint _, int level, byte* message) =>
        Guard(call => call.Write((HarkenLogLevel)level, Native.Text(message)));

    [UnmanagedCallersOnly]
    public static int Report(nint _, NativeProgress* now)
    {
        Guard(call => call.progress?.Report(new(
            (HarkenActivity)now->Activity, Native.Text(now->Subject), now->Done, now->Total > 0 ? now->Total : null)));
        return current!.ShouldStop ? 1 : 0;
    }

    [UnmanagedCallersOnly]
    public static void Deliver(nint _, nuint input, NativeSegment* segment, byte* addedText) =>
        Guard(call => call.OnSegment?.Invoke(Segment.Read(segment)));

    [UnmanagedCallersOnly]
    public static void AddText(nint _, byte* text) => Guard(call => call.Texts.Add(Native.Text(text)));

    [UnmanagedCallersOnly]
    public static void AddEntry(nint _, NativeStoreEntry* entry) => Guard(call => call.Entries.Add(new(
        Native.Text(entry->Name),
        Native.Text(entry->Description),
        Native.Text(entry->Licence),
        entry->Path is null ? null : Native.Text(entry->Path),
        (long)entry->Bytes)));

    [UnmanagedCallersOnly]
    public static long Read(nint stream, byte* into, nuint size)
    {
        long count = -1;
        if (!current!.ShouldStop)
        {
            Guard(call => count = call.ReadFrom(call.streams[(int)stream], new(into, (int)Math.Min(size, 1 << 16))));
        }
        return count;
    }

    private int ReadFrom(Stream stream, Span<byte> into)
    {
        if (!IsAsync)
        {
            return stream.Read(into);
        }
        // An ASP.NET request's body allows no other kind of read, and a stalled one must not block cancelling.
        using var either = CancellationTokenSource.CreateLinkedTokenSource(cancellation, Closing);
        buffer ??= new byte[1 << 16];
        Task<int> reading = stream.ReadAsync(buffer.AsMemory(0, into.Length), either.Token).AsTask();
        int count = reading.WaitAsync(either.Token).GetAwaiter().GetResult();
        buffer.AsSpan(0, count).CopyTo(into);
        return count;
    }

    private static void Guard(Action<Call> body)
    {
        Call call = current!;
        try
        {
            body(call);
        }
        catch (Exception error)
        {
            call.failure ??= error;
        }
    }
}
