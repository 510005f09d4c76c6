using System.Runtime.CompilerServices;
using System.Threading.Channels;

namespace Harken.Interop;

/// <summary>Turns blocking calls into tasks and asynchronous sequences.</summary>
internal static class Background
{
    private const TaskCreationOptions Options = TaskCreationOptions.HideScheduler | TaskCreationOptions.DenyChildAttach;

    private static readonly BlockingScheduler Scheduler = new();

    public static Task<T> Run<T>(Func<T> work, CancellationToken cancellation) =>
        Task.Factory.StartNew(work, cancellation, Options, Scheduler);

    public static Task Run(Action work, CancellationToken cancellation) =>
        Task.Factory.StartNew(work, cancellation, Options, Scheduler);

    /// <summary>Yields what <paramref name="work"/> hands over. Leaving early cancels it, and waits for it to end.</summary>
    public static async IAsyncEnumerable<T> Produce<T>(
        Action<Action<T>, CancellationToken> work, [EnumeratorCancellation] CancellationToken cancellation)
    {
        var items = Channel.CreateUnbounded<T>(new() { SingleReader = true, SingleWriter = true });
        using var stop = CancellationTokenSource.CreateLinkedTokenSource(cancellation);
        Task worker = Run(
            () =>
            {
                try
                {
                    work(item => items.Writer.TryWrite(item), stop.Token);
                }
                finally
                {
                    items.Writer.Complete();
                }
            },
            CancellationToken.None);
        try
        {
            await foreach (T item in items.Reader.ReadAllAsync(cancellation).ConfigureAwait(false))
            {
                cancellation.ThrowIfCancellationRequested();
                yield return item;
            }
            cancellation.ThrowIfCancellationRequested();
            await worker.ConfigureAwait(false);
        }
        finally
        {
            await stop.CancelAsync().ConfigureAwait(false);
            await worker.ConfigureAwait(ConfigureAwaitOptions.SuppressThrowing);
        }
    }
}
