using System.Runtime.InteropServices;

namespace Harken.Interop;

/// <summary>The functions of harken.h.</summary>
internal static unsafe partial class Native
{
    public const string Library = "libharken";

    static Native() => NativeLibrary.SetDllImportResolver(
        typeof(Native).Assembly, (name, _, _) => name == Library ? Loader.Load() : 0);

    public static string Text(byte* text) => Marshal.PtrToStringUTF8((nint)text) ?? "";

    [LibraryImport(Library)]
    public static partial byte* harken_last_error();

    [LibraryImport(Library)]
    public static partial int harken_model_load(byte* name, NativeModelOptions* options, out ModelHandle model);

    [LibraryImport(Library)]
    public static partial void harken_model_free(nint model);

    [LibraryImport(Library)]
    public static partial int harken_model_describe(ModelHandle model, NativeModelInfo** info);

    [LibraryImport(Library)]
    public static partial int harken_diagnose(NativeModelOptions* options, byte* format, delegate* unmanaged<nint, byte*, void> write, nint userData);

    [LibraryImport(Library)]
    public static partial int harken_audio_open(NativeAudioOptions* options, out AudioHandle audio);

    [LibraryImport(Library)]
    public static partial int harken_audio_status(AudioHandle audio);

    [LibraryImport(Library)]
    public static partial void harken_audio_free(nint audio);

    [LibraryImport(Library)]
    public static partial int harken_hotwords_create(byte* list, nuint size, byte* name, out HotwordsHandle hotwords);

    [LibraryImport(Library)]
    public static partial void harken_hotwords_free(nint hotwords);

    [LibraryImport(Library)]
    public static partial int harken_transcribe(ModelHandle model, AudioHandle audio, NativeTranscribeOptions* options, out ResultHandle result);

    [LibraryImport(Library)]
    public static partial int harken_transcribe_batch(ModelHandle model, nint* audios, nuint count, NativeTranscribeOptions* options, nint* results);

    [LibraryImport(Library)]
    public static partial NativeTranscript* harken_result_transcript(ResultHandle result);

    [LibraryImport(Library)]
    public static partial NativeSegment* harken_result_segment(ResultHandle result, nuint index);

    [LibraryImport(Library)]
    public static partial int harken_result_format_cues(ResultHandle result, byte* format, NativeCueOptions* options, byte** text);

    [LibraryImport(Library)]
    public static partial void harken_result_free(nint result);

    [LibraryImport(Library)]
    public static partial int harken_live_open(ModelHandle model, NativeTranscribeOptions* request, NativeLiveOptions* options, out LiveHandle live);

    [LibraryImport(Library)]
    public static partial int harken_live_push(LiveHandle live, float* samples, nuint count);

    [LibraryImport(Library)]
    public static partial double harken_live_backlog(LiveHandle live);

    [LibraryImport(Library)]
    public static partial int harken_live_finish(LiveHandle live);

    [LibraryImport(Library)]
    public static partial void harken_live_cancel(LiveHandle live);

    [LibraryImport(Library)]
    public static partial int harken_live_next(LiveHandle live, int timeoutMs, NativeLiveEvent** liveEvent);

    [LibraryImport(Library)]
    public static partial void harken_live_free(nint live);

    [LibraryImport(Library)]
    public static partial int harken_store_list(NativeStoreOptions* options, delegate* unmanaged<nint, NativeStoreEntry*, void> visit, nint userData);

    [LibraryImport(Library)]
    public static partial int harken_store_pull(byte* name, NativeStoreOptions* options);

    [LibraryImport(Library)]
    public static partial int harken_store_remove(byte* name, NativeStoreOptions* options);
}
