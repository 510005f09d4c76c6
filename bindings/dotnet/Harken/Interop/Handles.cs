using System.Runtime.InteropServices;

namespace Harken.Interop;

/// <summary>One of the library's objects. Disposing frees it only when the calls that use it have returned.</summary>
internal abstract class NativeHandle() : SafeHandle(0, ownsHandle: true)
{
    public override bool IsInvalid => handle == 0;

    protected abstract void Free();

    protected sealed override bool ReleaseHandle()
    {
        Free();
        return true;
    }
}

internal sealed class ModelHandle : NativeHandle
{
    protected override void Free() => Native.harken_model_free(handle);
}

internal sealed class AudioHandle : NativeHandle
{
    protected override void Free() => Native.harken_audio_free(handle);
}

internal sealed class HotwordsHandle : NativeHandle
{
    protected override void Free() => Native.harken_hotwords_free(handle);
}

internal sealed class ResultHandle : NativeHandle
{
    public ResultHandle()
    {
    }

    public ResultHandle(nint result) => SetHandle(result);

    protected override void Free() => Native.harken_result_free(handle);
}

internal sealed class LiveHandle : NativeHandle
{
    /// <summary>The model must outlive the stream, whichever is disposed or finalised first.</summary>
    public Lease? Model { get; set; }

    protected override void Free()
    {
        Native.harken_live_free(handle);
        Model?.Dispose();
    }
}

/// <summary>Keeps a handle's object alive, while a pointer into it is in use.</summary>
internal readonly struct Lease : IDisposable
{
    private readonly SafeHandle handle;

    public Lease(SafeHandle handle)
    {
        bool added = false;
        handle.DangerousAddRef(ref added);
        this.handle = handle;
    }

    public void Dispose() => handle.DangerousRelease();
}
