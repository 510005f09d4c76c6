using Harken.Interop;

namespace Harken;

/// <summary>A word. Each Chinese or Japanese character is one.</summary>
/// <param name="Start">On the input's own clock.</param>
/// <param name="End">On the input's own clock.</param>
/// <param name="Text">With its punctuation.</param>
/// <param name="Probability">From 0 to 1.</param>
/// <param name="SpaceBefore">Whether a space comes before it in the segment's text.</param>
public readonly record struct Word(TimeSpan Start, TimeSpan End, string Text, float Probability, bool SpaceBefore);

/// <summary>A stretch of speech.</summary>
/// <param name="Start">On the input's own clock.</param>
/// <param name="End">On the input's own clock.</param>
/// <param name="Text">What was said.</param>
/// <param name="Words">The same, with each word's times.</param>
/// <param name="Language">A code such as "en".</param>
/// <param name="Emotion">SenseVoice's, such as "neutral"; otherwise empty.</param>
/// <param name="Event">SenseVoice's, such as "speech" or "bgm"; otherwise empty.</param>
/// <param name="Channel">From 1 if the channels were split, or else 0.</param>
public sealed record Segment(
    TimeSpan Start, TimeSpan End, string Text, IReadOnlyList<Word> Words, string Language, string Emotion, string Event, int Channel)
{
    // TimeSpan.FromSeconds truncates, which would make 0.29 s a tick short.
    internal static TimeSpan Time(double seconds) => new((long)Math.Round(seconds * TimeSpan.TicksPerSecond));

    internal static unsafe Segment Read(NativeSegment* segment)
    {
        var words = new Word[segment->WordCount];
        for (int i = 0; i < words.Length; ++i)
        {
            NativeWord* word = segment->Words[i];
            words[i] = new(
                Time(word->StartSeconds), Time(word->EndSeconds), Native.Text(word->Text), word->Probability, word->SpaceBefore != 0);
        }
        return new(
            Time(segment->StartSeconds),
            Time(segment->EndSeconds),
            Native.Text(segment->Text),
            words,
            Native.Text(segment->Language),
            Native.Text(segment->Emotion),
            Native.Text(segment->Event),
            segment->Channel);
    }
}

/// <summary>The formats that the harken command writes.</summary>
public enum TranscriptFormat
{
    /// <summary>Plain text.</summary>
    Txt,

    /// <summary>JSON, with segments and words.</summary>
    Json,

    /// <summary>SubRip subtitles.</summary>
    Srt,

    /// <summary>WebVTT subtitles.</summary>
    Vtt,

    /// <summary>Tab-separated values.</summary>
    Tsv,
}

/// <summary>The limits of a subtitle.</summary>
public sealed record CueOptions
{
    /// <summary>By default 2.</summary>
    public int? MaxLines { get; init; }

    /// <summary>In Latin characters. By default 42.</summary>
    public int? LineLength { get; init; }

    /// <summary>In Chinese, Japanese or Korean characters. By default 18.</summary>
    public int? CjkLineLength { get; init; }

    /// <summary>By default 7 s.</summary>
    public TimeSpan? MaxDuration { get; init; }
}

/// <summary>All that was heard in one input. It is immutable, and outlives its model.</summary>
public sealed class Transcript
{
    // Kept for Format. It is about as large as the managed copy, so the collector frees it in good time.
    private readonly ResultHandle result;

    internal unsafe Transcript(ResultHandle result)
    {
        this.result = result;
        using var lease = new Lease(result);
        NativeTranscript* whole = Native.harken_result_transcript(result);
        Text = Native.Text(whole->Text);
        Language = Native.Text(whole->Language);
        Duration = Segment.Time(whole->DurationSeconds);
        Model = Native.Text(whole->Model);
        Device = Native.Text(whole->Device);
        var segments = new Segment[whole->SegmentCount];
        for (int i = 0; i < segments.Length; ++i)
        {
            segments[i] = Segment.Read(Native.harken_result_segment(result, (nuint)i));
        }
        Segments = segments;
    }

    /// <summary>The whole text. It is empty if there was no speech.</summary>
    public string Text { get; }

    /// <summary>In order of their starts.</summary>
    public IReadOnlyList<Segment> Segments { get; }

    /// <summary>The one that is spoken longest.</summary>
    public string Language { get; }

    /// <summary>The input's length.</summary>
    public TimeSpan Duration { get; }

    /// <summary>The model that ran. It is empty if "auto" found no speech to choose one by.</summary>
    public string Model { get; }

    /// <summary>The device that ran, such as "CPU (AVX2, 4 threads)".</summary>
    public string Device { get; }

    /// <summary>Writes the transcript as the harken command does.</summary>
    /// <param name="format">The format.</param>
    /// <param name="cues">Other limits for subtitles.</param>
    public unsafe string Format(TranscriptFormat format, CueOptions? cues = null)
    {
        var limits = new NativeCueOptions
        {
            StructSize = (uint)sizeof(NativeCueOptions),
            MaxLines = cues?.MaxLines ?? 0,
            LineLength = cues?.LineLength ?? 0,
            CjkLineLength = cues?.CjkLineLength ?? 0,
            MaxSeconds = cues?.MaxDuration?.TotalSeconds ?? 0,
        };
        using var call = new Call();
        using var lease = new Lease(result);
        byte* text;
        call.Check(Native.harken_result_format_cues(result, call.Utf8(format.ToString().ToLowerInvariant()), &limits, &text));
        return Native.Text(text);
    }

    /// <summary>Returns <see cref="Text"/>.</summary>
    public override string ToString() => Text;
}

/// <summary>How one input of a batch ended. One of the two is null.</summary>
/// <param name="Transcript">What was heard.</param>
/// <param name="Error">Why nothing was.</param>
public sealed record BatchResult(Transcript? Transcript, HarkenException? Error);
