using Harken.Interop;

namespace Harken;

/// <summary>What a model runs on.</summary>
public enum Backend
{
    /// <summary>The first that works: <see cref="Cuda13"/>, <see cref="Cuda12"/>, then <see cref="Cpu"/>.</summary>
    Auto,

    /// <summary>The CPU.</summary>
    Cpu,

    /// <summary>An NVIDIA GPU, with the kernels of Harken.Backend.Cuda12.</summary>
    Cuda12,

    /// <summary>An NVIDIA GPU, with the kernels of Harken.Backend.Cuda13.</summary>
    Cuda13,
}

/// <summary>The arithmetic of a model.</summary>
public enum Precision
{
    /// <summary>8-bit products for Whisper and for q8 files.</summary>
    Fast,

    /// <summary>32-bit floats throughout.</summary>
    Exact,
}

/// <summary>How much a line of the log matters.</summary>
public enum HarkenLogLevel
{
    /// <summary>Which model and device run and why, or a download's size.</summary>
    Information,

    /// <summary>Something that the user should hear of, such as an unused GPU or a damaged recording.</summary>
    Warning,
}

/// <summary>Where a model comes from, and what it runs on.</summary>
public sealed record ModelOptions
{
    /// <summary>What to try first.</summary>
    public Backend Preference { get; init; }

    /// <summary>
    /// Whether the other kernel set and then the CPU may run if the preference cannot. If this is false and
    /// the preference is <see cref="Backend.Auto"/>, either set may run, but not the CPU.
    /// </summary>
    public bool AllowFallback { get; init; } = true;

    /// <summary>Whether to try the kernel sets whatever CUDA version the driver reports. The self-test still runs.</summary>
    public bool SkipCheck { get; init; }

    /// <summary>The card's CUDA number. By default, the first card that works.</summary>
    public int? Card { get; init; }

    /// <summary>For the CPU. By default, as many as the process may use.</summary>
    public int? Threads { get; init; }

    /// <summary>The arithmetic.</summary>
    public Precision Precision { get; init; }

    /// <summary>The folder for downloads. By default HARKEN_HOME, or else the user's cache folder.</summary>
    public string? DownloadFolder { get; init; }

    /// <summary>The file of the network that finds speech, or "none". By default it is downloaded.</summary>
    public string? Vad { get; init; }

    /// <summary>False for a Whisper that was fine-tuned without timestamps.</summary>
    public bool Timestamps { get; init; } = true;

    /// <summary>About the most work in one batch, and so the longest that cancelling waits. By default 100 ms.</summary>
    public TimeSpan? Step { get; init; }

    /// <summary>About the most memory for batches, beside the weights. By default 1536.</summary>
    public int? MemoryMegabytes { get; init; }

    /// <summary>
    /// Gets each line of the log, on whichever thread is using the model. If it is null, warnings go to standard
    /// error. They also go to <see cref="System.Diagnostics.Trace"/>.
    /// </summary>
    public Action<HarkenLogLevel, string>? Log { get; init; }

    internal unsafe NativeModelOptions ToNative(Call call) => new()
    {
        StructSize = (uint)sizeof(NativeModelOptions),
        Backend = Preference == Backend.Cpu ? 1 : AllowFallback ? 0 : 2,
        Kernels = call.Utf8(Preference switch { Backend.Cuda12 => "cuda12", Backend.Cuda13 => "cuda13", _ => null }),
        KernelsFirst = AllowFallback ? 1 : 0,
        KernelFolder = call.Utf8(Loader.KernelFolder),
        SkipCheck = SkipCheck ? 1 : 0,
        Device = Card + 1 ?? 0,
        Threads = Threads ?? 0,
        Precision = (int)Precision,
        Store = call.Utf8(DownloadFolder),
        Vad = call.Utf8(Vad),
        NoTimestamps = Timestamps ? 0 : 1,
        StepMs = checked((uint)Math.Ceiling(Step?.TotalMilliseconds ?? 0)),
        MemoryMb = checked((uint)(MemoryMegabytes ?? 0)),
        Log = &Call.Log,
        Progress = &Call.Report,
        NoGpuWarning = 1,
    };
}
