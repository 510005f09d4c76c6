using System.Diagnostics.CodeAnalysis;
using System.Runtime.InteropServices;

namespace Harken.Interop;

/// <summary>Finds the one native library. That library, and not this class, chooses the device.</summary>
internal static class Loader
{
    private static readonly object Gate = new();
    private static string? path;
    private static nint library;

    public static string Version { get; } = typeof(Loader).Assembly.GetName().Version!.ToString(3);

    public static string? LibraryPath
    {
        get => path;
        set
        {
            string? wanted = value is null ? null : Path.GetFullPath(value);
            lock (Gate)
            {
                if (library != 0 && wanted != path)
                {
                    throw new InvalidOperationException("Harken's library is loaded already. Set its path before any other call.");
                }
                path = wanted;
            }
        }
    }

    /// <summary>Where the CUDA packages put their sets. A library that the caller chose has its own beside it.</summary>
    [UnconditionalSuppressMessage("SingleFile", "IL3000", Justification = "In a single file, the location is empty.")]
    public static string? KernelFolder
    {
        get
        {
            // A plug-in has a folder of its own.
            string location = typeof(Loader).Assembly.Location;
            return path is not null ? null : location == "" ? AppContext.BaseDirectory : Path.GetDirectoryName(location);
        }
    }

    public static unsafe nint Load()
    {
        lock (Gate)
        {
            if (library == 0)
            {
                nint loaded = Open();
                string found = NativeLibrary.TryGetExport(loaded, "harken_version", out nint version)
                    ? Native.Text(((delegate* unmanaged<byte*>)version)())
                    : "unknown";
                library = found == Version ? loaded : throw new BackendNotFoundException(
                    $"The native library's version is {found}, but the Harken package's is {Version}. Use Harken.Backend.Cpu {Version}.");
            }
            return library;
        }
    }

    private static nint Open()
    {
        try
        {
            const DllImportSearchPath Folders = DllImportSearchPath.AssemblyDirectory | DllImportSearchPath.SafeDirectories;
            return path is null ? NativeLibrary.Load(Native.Library, typeof(Loader).Assembly, Folders) : NativeLibrary.Load(path);
        }
        catch (Exception error) when (error is DllNotFoundException or BadImageFormatException)
        {
            throw new BackendNotFoundException(
                path is not null
                    ? $"Harken's native library cannot be loaded from \"{path}\". Correct HarkenRuntime.LibraryPath, or leave it unset."
                    : "Harken's native library was not found. Add the package Harken.Backend.Cpu, or for an NVIDIA GPU "
                        + "Harken.Backend.Cuda12. They serve win-x64, and linux-x64 and linux-arm64 with glibc; "
                        + $"this process is {RuntimeInformation.RuntimeIdentifier}.",
                error);
        }
    }
}
