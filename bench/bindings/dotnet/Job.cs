using Harken;

/// <summary>The .NET side of ../../interfaces.py: MODEL VAD FORMAT HOTWORDS FOLDER FILE...</summary>
internal static class Job
{
    public static async Task Run(string[] args)
    {
        var (format, hotwords, folder, files) = (args[2], args[3], args[4], args[5..]);
        using var model = await SpeechModel.LoadAsync(args[0], new() { Vad = args[1] });
        var options = new TranscribeOptions { Language = "en", WordTimes = format != "txt", Hotwords = hotwords == "" ? null : new(hotwords) };
        var results = await model.TranscribeBatchAsync(files.Select(file => (AudioInput)file), options);
        foreach (var (file, result) in files.Zip(results))
        {
            string text = (result.Transcript ?? throw result.Error!).Format(Enum.Parse<TranscriptFormat>(format, ignoreCase: true));
            File.WriteAllText(Path.Join(folder, Path.ChangeExtension(Path.GetFileName(file), format)), text);
        }
    }
}
