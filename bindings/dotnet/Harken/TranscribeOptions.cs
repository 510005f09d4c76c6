using System.Text;
using Harken.Interop;

namespace Harken;

/// <summary>What is wanted of a transcription.</summary>
public sealed record TranscribeOptions
{
    internal static TranscribeOptions Default { get; } = new();

    /// <summary>A code such as "en". By default it is detected.</summary>
    public string? Language { get; init; }

    /// <summary>Whether Whisper translates into English.</summary>
    public bool Translate { get; init; }

    /// <summary>For Whisper, text that could have come just before, for its style and spellings.</summary>
    public string? Prompt { get; init; }

    /// <summary>Whisper's. By default 1, or 5 with hotwords.</summary>
    public int? Beams { get; init; }

    /// <summary>Words and phrases that are likely to be said.</summary>
    public Hotwords? Hotwords { get; init; }

    /// <summary>False saves their cost, which for Whisper is a pass of its decoder.</summary>
    public bool WordTimes { get; init; } = true;

    /// <summary>False makes SenseVoice leave out punctuation, capitals and digits.</summary>
    public bool NormalizeText { get; init; } = true;

    /// <summary>Whether Chinese is written in Traditional characters.</summary>
    public bool TraditionalChinese { get; init; }

    internal unsafe NativeTranscribeOptions ToNative(Call call)
    {
        if (Hotwords is not null)
        {
            call.Own(new Lease(Hotwords.Handle));
        }
        return new()
        {
            StructSize = (uint)sizeof(NativeTranscribeOptions),
            Language = call.Utf8(Language),
            Translate = Translate ? 1 : 0,
            Prompt = call.Utf8(Prompt),
            Beams = Beams ?? 0,
            Hotwords = Hotwords?.Handle.DangerousGetHandle() ?? 0,
            NoWordTimes = WordTimes ? 0 : 1,
            NoItn = NormalizeText ? 0 : 1,
            Script = TraditionalChinese ? 1 : 0,
            Progress = &Call.Report,
            Segment = call.OnSegment is null ? null : &Call.Deliver,
        };
    }
}

/// <summary>Words and phrases that are likely to be said. Keep it: it is compiled once for each model.</summary>
public sealed class Hotwords
{
    /// <summary>Each entry may end in a weight, as "Harken:2" does, and may be a whole list with commas or lines.</summary>
    /// <param name="entries">The words and phrases.</param>
    public unsafe Hotwords(params string[] entries)
    {
        byte[] list = Encoding.UTF8.GetBytes(string.Join('\n', entries));
        using var call = new Call();
        fixed (byte* text = list)
        {
            call.Check(Native.harken_hotwords_create(text, (nuint)list.Length, null, out HotwordsHandle handle));
            Handle = handle;
        }
    }

    internal HotwordsHandle Handle { get; }
}
