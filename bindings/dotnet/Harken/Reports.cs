namespace Harken;

/// <summary>Where a model runs, and why.</summary>
/// <param name="Backend">The CPU, or the kernel set that runs on the card. It is never <see cref="Backend.Auto"/>.</param>
/// <param name="Name">For people, such as "CPU (AVX2, 4 threads)".</param>
/// <param name="Card">Its CUDA number, or null for the CPU.</param>
/// <param name="Reason">Why it was chosen, with each refusal of an earlier choice.</param>
/// <param name="GpuUnused">Whether a card is present and was allowed, but the CPU runs.</param>
public sealed record DeviceInfo(Backend Backend, string Name, int? Card, string Reason, bool GpuUnused);

/// <summary>What a progress report is about.</summary>
public enum HarkenActivity
{
    /// <summary>A model is being downloaded, and the amounts are bytes.</summary>
    Downloading,

    /// <summary>An input is being transcribed, and the amounts are seconds of sound.</summary>
    Transcribing,
}

/// <summary>How far a download or a transcription has come.</summary>
/// <param name="Activity">Which of the two it is.</param>
/// <param name="Subject">The model's or the input's name.</param>
/// <param name="Done">Bytes or seconds.</param>
/// <param name="Total">The same, or null if it is unknown.</param>
public readonly record struct HarkenProgress(HarkenActivity Activity, string Subject, double Done, double? Total)
{
    /// <summary>From 0 to 1, or null if the total is unknown.</summary>
    public double? Fraction => Total is { } total ? Math.Min(Done / total, 1) : null;
}
