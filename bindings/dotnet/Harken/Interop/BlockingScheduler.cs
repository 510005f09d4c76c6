using System.Runtime.CompilerServices;

namespace Harken.Interop;

/// <summary>
/// Gives each task a thread at once, since native calls block and would starve the pool. A thread then waits a
/// while for another task, because starting one can take as long as a short clip does.
/// </summary>
internal sealed class BlockingScheduler : TaskScheduler
{
    private static readonly TimeSpan Patience = TimeSpan.FromSeconds(10);

    private readonly Queue<Task> waiting = new();
    private int idleThreads;

    protected override void QueueTask(Task task)
    {
        lock (waiting)
        {
            if (idleThreads > waiting.Count)
            {
                waiting.Enqueue(task);
                Monitor.Pulse(waiting);
                return;
            }
        }
        new Thread(Work) { IsBackground = true, Name = "Harken" }.UnsafeStart(new StrongBox<Task?>(task));
    }

    protected override bool TryExecuteTaskInline(Task task, bool taskWasPreviouslyQueued) => false;

    protected override IEnumerable<Task>? GetScheduledTasks() => null;

    // The box is emptied, so that an idle thread keeps no result alive.
    private void Work(object? first)
    {
        var next = (StrongBox<Task?>)first!;
        do
        {
            TryExecuteTask(next.Value!);
            next.Value = null;
        }
        while (TryTake(out next.Value));
    }

    private bool TryTake(out Task? task)
    {
        lock (waiting)
        {
            ++idleThreads;
            bool wasWoken = true;
            while (waiting.Count == 0 && wasWoken)
            {
                wasWoken = Monitor.Wait(waiting, Patience);
            }
            --idleThreads;
            return waiting.TryDequeue(out task);
        }
    }
}
