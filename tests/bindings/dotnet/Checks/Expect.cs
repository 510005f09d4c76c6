using System.Runtime.CompilerServices;

internal static class Expect
{
    public static void That(bool condition, [CallerArgumentExpression(nameof(condition))] string text = "")
    {
        if (!condition)
        {
            throw new InvalidOperationException($"expected {text}");
        }
    }

    public static void Same<T>(T found, T expected) => That(Equals(found, expected), $"{expected}, but found {found}");

    public static async Task Throws<T>(string words, Func<Task> action)
        where T : Exception
    {
        try
        {
            await action().WaitAsync(TimeSpan.FromMinutes(1));
        }
        catch (T error)
        {
            That(error.Message.Contains(words), $"\"{words}\" in \"{error.Message}\"");
            return;
        }
        That(false, typeof(T).Name);
    }

    public static async Task<List<T>> ToListAsync<T>(this IAsyncEnumerable<T> items)
    {
        List<T> all = [];
        await foreach (T item in items)
        {
            all.Add(item);
        }
        return all;
    }
}

/// <summary>Unlike Progress, it reports on the calling thread.</summary>
internal sealed class AtOnce(Action<Harken.HarkenProgress> report) : IProgress<Harken.HarkenProgress>
{
    public void Report(Harken.HarkenProgress value) => report(value);
}

/// <summary>Like a request's body, it cannot seek or be read synchronously. At its end it calls <paramref name="atEnd"/>.</summary>
internal sealed class Body(byte[] bytes, Func<Task> atEnd) : MemoryStream(bytes)
{
    public override bool CanSeek => false;

    public override int Read(Span<byte> buffer) => throw new NotSupportedException("synchronous");

    public override async ValueTask<int> ReadAsync(Memory<byte> buffer, CancellationToken cancellationToken = default)
    {
        await Task.Yield();
        if (Position == Length)
        {
            await atEnd();
        }
        return base.Read(buffer.Span[..Math.Min(buffer.Length, 5000)]);
    }
}
