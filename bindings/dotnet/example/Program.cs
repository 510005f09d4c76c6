// Prints a recording's segments as they are recognised, and what ran.
using Harken;

if (args.Length is not (1 or 2))
{
    Console.Error.WriteLine("usage: Example RECORDING [MODEL]");
    return 2;
}

using var stop = new CancellationTokenSource();
Console.CancelKeyPress += (_, key) =>
{
    key.Cancel = true;
    stop.Cancel();
};
var download = new Progress<HarkenProgress>(now => Console.Error.Write($"\r{now.Subject}: {now.Fraction:P0} "));

try
{
    using var model = await SpeechModel.LoadAsync(args.ElementAtOrDefault(1) ?? "whisper-tiny", null, download, stop.Token);
    Console.Error.WriteLine($"{model.Name} on {model.Device.Name}: {model.Device.Reason}");
    await foreach (Segment segment in model.StreamAsync(args[0], cancellationToken: stop.Token))
    {
        Console.WriteLine($"[{segment.Start.TotalSeconds:F2} -> {segment.End.TotalSeconds:F2}] {segment.Text}");
    }
    return 0;
}
catch (Exception error) when (error is HarkenException or OperationCanceledException)
{
    Console.Error.WriteLine(error.Message);
    return 1;
}
