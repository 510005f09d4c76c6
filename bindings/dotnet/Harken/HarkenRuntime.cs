using Harken.Interop;

namespace Harken;

/// <summary>The native library, of which a process has one.</summary>
public static class HarkenRuntime
{
    /// <summary>This package's version, which the native library must share.</summary>
    public static string Version => Loader.Version;

    /// <summary>
    /// A libharken to load in place of the backend package's, such as an archive's. Kernel sets are then looked
    /// for beside it. Set it before any other call.
    /// </summary>
    /// <exception cref="InvalidOperationException">Another library is loaded already.</exception>
    public static string? LibraryPath
    {
        get => Loader.LibraryPath;
        set => Loader.LibraryPath = value;
    }

    /// <summary>Tries the CPU, and every kernel set on every card, and returns the report of "harken doctor".</summary>
    /// <param name="options">The choice to explain.</param>
    /// <param name="json">Whether the report is JSON rather than text.</param>
    public static unsafe string Diagnose(ModelOptions? options = null, bool json = false)
    {
        using var call = new Call(options?.Log);
        NativeModelOptions native = (options ?? new()).ToNative(call);
        HarkenException? error = call.ErrorOf(Native.harken_diagnose(&native, call.Utf8(json ? "json" : "txt"), &Call.AddText, 0));
        // A device that fails is what the report is for.
        return call.Texts.Count > 0 ? call.Texts[0] : throw error!;
    }
}
