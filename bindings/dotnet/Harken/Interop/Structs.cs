// The structs of harken.h, under its names. A test holds their layouts to the header.
namespace Harken.Interop;

#pragma warning disable CS0649 // many fields are written by the library alone

internal unsafe struct NativeProgress
{
    public int Activity;
    public byte* Subject;
    public double Done;
    public double Total;
}

internal unsafe struct NativeModelOptions
{
    public uint StructSize;
    public int Backend;
    public int Device;
    public int Threads;
    public int Precision;
    public int NoTimestamps;
    public byte* Vad;
    public byte* Store;
    public uint StepMs;
    public uint MemoryMb;
    public delegate* unmanaged<nint, int, byte*, void> Log;
    public delegate* unmanaged<nint, NativeProgress*, int> Progress;
    public nint UserData;
    public byte* Kernels;
    public byte* KernelFolder;
    public int KernelsFirst;
    public int SkipCheck;
    public int NoGpuWarning;
}

internal unsafe struct NativeModelInfo
{
    public byte* Name;
    public byte* Device;
    public int CanPrompt;
    public int CanTranslate;
    public byte* Kernels;
    public byte* Reason;
    public int Card;
    public int GpuUnused;
}

internal unsafe struct NativeAudioOptions
{
    public uint StructSize;
    public int Track;
    public int SplitChannels;
    public byte* Path;
    public void* Bytes;
    public float* Samples;
    public nuint Size;
    public int SampleRate;
    public int Channels;
    public delegate* unmanaged<nint, byte*, nuint, long> Read;
    public nint UserData;
    public byte* Name;
}

internal unsafe struct NativeWord
{
    public double StartSeconds;
    public double EndSeconds;
    public byte* Text;
    public float Probability;
    public int SpaceBefore;
}

internal unsafe struct NativeSegment
{
    public double StartSeconds;
    public double EndSeconds;
    public byte* Text;
    public byte* Language;
    public byte* Emotion;
    public byte* Event;
    public NativeWord** Words;
    public ulong WordCount;
    public int Channel;
}

internal unsafe struct NativeTranscribeOptions
{
    public uint StructSize;
    public int NoItn;
    public byte* Language;
    public delegate* unmanaged<nint, NativeProgress*, int> Progress;
    public nint UserData;
    public delegate* unmanaged<nint, nuint, NativeSegment*, byte*, void> Segment;
    public nint Hotwords;
    public int Script;
    public int NoWordTimes;
    public int Translate;
    public int Beams;
    public byte* Prompt;
    public int ListTokens;
}

internal unsafe struct NativeTranscript
{
    public byte* Text;
    public byte* Model;
    public byte* Device;
    public byte* Language;
    public double DurationSeconds;
    public ulong SegmentCount;
    public ulong TokenCount;
}

internal struct NativeCueOptions
{
    public uint StructSize;
    public int MaxLines;
    public int LineLength;
    public int CjkLineLength;
    public double MaxSeconds;
}

internal struct NativeLiveOptions
{
    public uint StructSize;
    public int SampleRate;
    public int Channels;
    public int PartialMs;
    public int PauseMs;
}

internal unsafe struct NativeLiveEvent
{
    public int Kind;
    public ulong Utterance;
    public NativeSegment* Segment;
    public byte* AddedText;
}

internal unsafe struct NativeStoreOptions
{
    public uint StructSize;
    public byte* Store;
    public delegate* unmanaged<nint, int, byte*, void> Log;
    public delegate* unmanaged<nint, NativeProgress*, int> Progress;
    public nint UserData;
}

internal unsafe struct NativeStoreEntry
{
    public byte* Name;
    public byte* Description;
    public byte* Licence;
    public byte* Path;
    public ulong Bytes;
}
