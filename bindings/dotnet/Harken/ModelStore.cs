using Harken.Interop;

namespace Harken;

/// <summary>A model that can be loaded by name.</summary>
/// <param name="Name">What to give <see cref="SpeechModel.Load"/>.</param>
/// <param name="Description">One line about it.</param>
/// <param name="License">Its terms.</param>
/// <param name="Path">Null unless it is installed.</param>
/// <param name="Bytes">On disk if it is installed, or else to download; 0 if unknown.</param>
public sealed record StoredModel(string Name, string Description, string License, string? Path, long Bytes);

/// <summary>The folder of downloaded models.</summary>
/// <param name="folder">As <see cref="ModelOptions.DownloadFolder"/>.</param>
public sealed class ModelStore(string? folder = null)
{
    /// <summary>The models that have a short name, and then any others that are installed.</summary>
    public unsafe IReadOnlyList<StoredModel> List()
    {
        using var call = new Call();
        NativeStoreOptions options = Options(call);
        call.Check(Native.harken_store_list(&options, &Call.AddEntry, 0));
        return call.Entries;
    }

    /// <summary>Downloads a model without loading it, or resumes a download that was stopped.</summary>
    /// <param name="name">A name from <see cref="List"/>, or OWNER/NAME on Hugging Face.</param>
    /// <param name="progress">Gets the bytes so far.</param>
    /// <param name="cancellationToken">Stops the download, and keeps what has come.</param>
    public unsafe Task DownloadAsync(
        string name, IProgress<HarkenProgress>? progress = null, CancellationToken cancellationToken = default) =>
        Background.Run(
            () =>
            {
                using var call = new Call(null, progress, cancellationToken);
                NativeStoreOptions options = Options(call);
                call.Check(Native.harken_store_pull(call.Utf8(name), &options));
            },
            cancellationToken);

    /// <summary>Deletes a model's files.</summary>
    /// <param name="name">A name from <see cref="List"/>.</param>
    public unsafe void Remove(string name)
    {
        using var call = new Call();
        NativeStoreOptions options = Options(call);
        call.Check(Native.harken_store_remove(call.Utf8(name), &options));
    }

    private unsafe NativeStoreOptions Options(Call call) => new()
    {
        StructSize = (uint)sizeof(NativeStoreOptions),
        Store = call.Utf8(folder),
        Log = &Call.Log,
        Progress = &Call.Report,
    };
}
