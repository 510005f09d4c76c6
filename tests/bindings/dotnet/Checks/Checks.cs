using System.Runtime.InteropServices;
using System.Text.Json;
using Harken;
using static Expect;

/// <summary>Each public method is one test.</summary>
internal static class Checks
{
    private const string Short = "Please open the kitchen window.";
    private const string Pauses = "Good morning. The train will leave the station soon. Remember your umbrella.";

    public static async Task ATranscriptSaysWhatRanAndOutlivesItsModel()
    {
        SpeechModel model = await SpeechModel.LoadAsync("model.gguf", new() { Preference = Backend.Cpu, Threads = 1 });
        Transcript heard = await model.TranscribeAsync("en-pauses.flac");
        Same(model.Device, new(Backend.Cpu, heard.Device, null, "the CPU was asked for", false));
        model.Dispose();
        Same((heard.Text, heard.Language, heard.Model, heard.Segments.Count), (Pauses, "en", "model.gguf", 3));
        That(heard.Device.Contains("1 thread") && heard.Duration > heard.Segments[2].End && heard.Segments[2].Start.TotalSeconds > 8);
        Same(string.Concat(heard.Segments[1].Words.Select(word => (word.SpaceBefore ? " " : "") + word.Text)).Trim(), heard.Segments[1].Text);
        That(heard.Format(TranscriptFormat.Srt, new() { LineLength = 22 }).Contains("The train will leave\nthe station soon."));
        That(Enum.GetValues<TranscriptFormat>().All(format => heard.Format(format).Contains("Good morning.")));
        await Throws<ObjectDisposedException>("SpeechModel", () => model.TranscribeAsync("en-short.flac"));
    }

    public static async Task EveryKindOfInput()
    {
        using SpeechModel model = Load();
        Same(model.Transcribe(File.ReadAllBytes("en-short.flac")).Text, Short);
        Same(model.Transcribe(Path.GetFullPath("zh-short.flac")).Text, "今天天气很好，我们去公园。");
        Same(model.Transcribe(Samples("short.f32")).Text, Short);
        Same(model.Transcribe(Samples("stereo-48k.f32").AsSpan(), 48000, 2).Text, Short);
        Same((await model.TranscribeAsync(AudioInput.FromSamples(Samples("stereo-48k.f32"), 48000, 2))).Text, Short);
        Same(model.Transcribe(ReadOnlySpan<float>.Empty).Text, "");
        using FileStream file = File.OpenRead("index-last.m4a");
        Same(model.Transcribe(file).Text, Pauses);
        That(file.CanRead);
        Same((await model.TranscribeAsync(new Body(File.ReadAllBytes("index-last.m4a"), () => Task.CompletedTask))).Text, Pauses);
        Same(model.Transcribe(AudioInput.FromFile("sides.wav") with { SplitChannels = true }).Segments.Single().Channel, 2);
    }

    public static async Task TheOptionsReachTheLibrary()
    {
        using SpeechModel model = Load();
        Same(model.Transcribe("en-short.flac", new() { NormalizeText = false, Language = "en" }).Text, "please open the kitchen window");
        That(model.Transcribe("zh-short.flac", new() { TraditionalChinese = true }).Text.Contains("天氣"));
        That(model.Transcribe("homophone-night.flac", new() { Hotwords = new("other", "knight") }).Text.Contains("knight"));
        await Throws<UnsupportedOptionException>("translate", () => model.TranscribeAsync("en-short.flac", new() { Translate = true }));
        await Throws<UnsupportedOptionException>("prompt", () => model.TranscribeAsync("en-short.flac", new() { Prompt = "Hello" }));
        await Throws<UnsupportedOptionException>("beam", () => model.TranscribeAsync("en-short.flac", new() { Beams = 5 }));
    }

    public static async Task EachFailureHasItsException()
    {
        using SpeechModel model = Load();
        await Throws<FileException>("missing.wav", () => model.TranscribeAsync("missing.wav"));
        await Throws<FileException>("missing.wav", () => model.StreamAsync("missing.wav").ToListAsync());
        await Throws<BadAudioException>("not-audio.wav", () => model.TranscribeAsync("not-audio.wav"));
        await Throws<BadAudioException>("empty", () => model.TranscribeAsync(Array.Empty<byte>()));
        await Throws<BadModelException>("not-audio.wav", () => SpeechModel.LoadAsync("not-audio.wav"));
        await Throws<InvalidOptionException>("threads", () => SpeechModel.LoadAsync("model.gguf", new() { Threads = -1 }));
        await Throws<NetworkException>("HF_HUB_OFFLINE", () => SpeechModel.LoadAsync("whisper-medium"));
        await Throws<ArgumentException>("null", () => model.TranscribeAsync("en-short.flac\0.txt"));
        await Throws<InvalidOperationException>("loaded already", () => Task.Run(() => HarkenRuntime.LibraryPath = "other"));
        await Throws<IOException>("mine", () => model.TranscribeAsync(new Body([1, 2], () => throw new IOException("mine"))));
        await Throws<IOException>("mine", () => model.TranscribeAsync("long.wav", null, new AtOnce(_ => throw new IOException("mine"))));
        Same(model.Transcribe("en-short.flac").Text, Short);

        string report = HarkenRuntime.Diagnose(new() { AllowFallback = false, Card = 99 }, json: true);
        That(JsonDocument.Parse(report).RootElement.GetProperty("problem").GetString()!.Contains("cannot use the GPU"));
    }

    public static async Task ABatchKeepsItsOrderAndEachError()
    {
        using SpeechModel model = Load();
        AudioInput infinite = AudioInput.FromSamples(Enumerable.Repeat(float.PositiveInfinity, 16000).ToArray());
        AudioInput[] inputs = ["missing.wav", "en-short.flac", infinite, File.OpenRead("en-pauses.flac"), .. Enumerable.Repeat("en-short.flac", 300)];
        IReadOnlyList<BatchResult> results = await model.TranscribeBatchAsync(inputs);
        That(results[0] is { Transcript: null, Error: FileException } && results[2].Error is NonFiniteException);
        Same((results[3].Transcript!.Text, results.Count(result => result.Transcript?.Text == Short)), (Pauses, 301));
        await Throws<UnsupportedOptionException>("xx", () => model.TranscribeBatchAsync(inputs[..2], new() { Language = "xx" }));
    }

    public static async Task ManyCallsAtOnceShareAModel()
    {
        using SpeechModel model = Load();
        Transcript[] all = await Task.WhenAll(Enumerable.Range(0, 64).Select(i => model.TranscribeAsync(i % 2 == 0 ? "en-short.flac" : "en-pauses.flac")));
        That(all.Select((heard, i) => heard.Text == (i % 2 == 0 ? Short : Pauses)).All(right => right));
    }

    public static async Task SegmentsComeEarlyAndLeavingStopsTheWork()
    {
        using SpeechModel model = Load();
        Same(string.Join(' ', (await model.StreamAsync("en-pauses.flac").ToListAsync()).Select(segment => segment.Text)), Pauses);
        HarkenProgress last = default;
        await foreach (Segment segment in model.StreamAsync("long.wav", null, new AtOnce(now => last = now)))
        {
            Same(segment.Text, "Good morning.");
            break;
        }
        That(last is { Activity: HarkenActivity.Transcribing, Fraction: < 0.5 });
        That(!Directory.GetFiles("/proc/self/fd").Any(link => new FileInfo(link).LinkTarget?.EndsWith("long.wav") == true));
    }

    public static async Task CancellingInTheMiddle()
    {
        using SpeechModel model = Load();
        Func<IProgress<HarkenProgress>, CancellationToken, Task>[] calls =
        [
            (progress, token) => model.TranscribeAsync("long.wav", null, progress, token),
            (progress, token) => model.StreamAsync("long.wav", null, progress, token).ToListAsync(),
            (progress, token) => model.TranscribeBatchAsync(["long.wav", "long.wav"], null, progress, token),
        ];
        foreach (var call in calls)
        {
            using var stop = new CancellationTokenSource();
            Task running = call(new AtOnce(now => stop.CancelAfter(now.Done > 0 ? 0 : Timeout.Infinite)), stop.Token);
            await Throws<OperationCanceledException>("", () => running);
            That(running.IsCanceled);
        }
        using var stalled = new CancellationTokenSource();
        var body = new Body(File.ReadAllBytes("en-pauses.flac"), () => Task.WhenAll(stalled.CancelAsync(), Task.Delay(Timeout.Infinite)));
        await Throws<OperationCanceledException>("", () => model.TranscribeAsync(body, null, null, stalled.Token));
        Same(model.Transcribe("en-short.flac").Text, Short);
    }

    public static async Task DisposingInTheMiddle()
    {
        var random = new Random(1);
        for (int round = 0; round < 20; ++round)
        {
            SpeechModel model = Load();
            LiveSession session = model.OpenLive();
            session.Push(Samples("pauses.f32"));
            Task[] calls =
            [
                model.TranscribeAsync("long.wav", null, round % 4 == 0 ? new AtOnce(_ => model.Dispose()) : null),
                model.StreamAsync("long.wav").ToListAsync(),
                model.TranscribeBatchAsync(["long.wav", "en-short.flac"]),
                model.TranscribeAsync(new Body([], () => Task.Delay(Timeout.Infinite))),
                session.ReadEventsAsync().ToListAsync(),
            ];
            await Task.Delay(random.Next(60));
            Parallel.Invoke(model.Dispose, model.Dispose, round % 2 == 0 ? session.Dispose : GC.Collect);
            foreach (Task call in calls)
            {
                await Throws<ObjectDisposedException>("", () => call);
            }
        }
        Collect();
    }

    public static async Task LiveAudio()
    {
        using SpeechModel model = Load();
        float[] sound = Samples("pauses.f32");
        List<LiveEvent> events = await model.TranscribeLiveAsync(Chunks(sound, () => { })).ToListAsync();
        Same((events[0].Kind, string.Concat(events.Select(each => each.AddedText))), (LiveEventKind.Started, Pauses));
        await Throws<IOException>("unplugged", () => model.TranscribeLiveAsync(Chunks(sound, () => throw new IOException("unplugged"))).ToListAsync());
        using var stop = new CancellationTokenSource();
        await Throws<OperationCanceledException>("", () => model.TranscribeLiveAsync(Chunks(sound, stop.Cancel), null, null, stop.Token).ToListAsync());

        // The first utterance is final while the session is still open.
        using LiveSession session = model.OpenLive(new() { PartialInterval = Timeout.InfiniteTimeSpan });
        session.Push(Array.ConvertAll(sound[..56000], sample => (short)(sample * 32767)));
        await foreach (LiveEvent each in session.ReadEventsAsync())
        {
            That(each.Kind != LiveEventKind.Partial);
            if (each.Kind == LiveEventKind.Final)
            {
                Same(each.Segment.Text, "Good morning.");
                break;
            }
        }
    }

    public static async Task TenThousandCallsLeaveMemoryFlat()
    {
        using SpeechModel model = Load();
        float[] sound = Samples("short.f32")[..4000];
        var options = new TranscribeOptions { Language = "en", Hotwords = new("kitchen") };
        async Task<long> NativeBytesAfter(int calls)
        {
            for (int i = 1; i <= calls; ++i)
            {
                Transcript heard = i % 100 == 0 ? await model.TranscribeAsync(AudioInput.FromSamples(sound), options) : model.Transcribe(sound, options: options);
                heard.Format(TranscriptFormat.Json);
            }
            Collect();
            return (long)mallinfo2().InUse;
        }

        List<long> bytes = [];
        for (int thousand = 0; thousand <= 10; ++thousand)
        {
            bytes.Add(await NativeBytesAfter(1000) + GC.GetTotalMemory(true));
        }
        // The runtime's own caches come and go. A leak, of 32 bytes a call at the least, would be in every thousand.
        long[] growth = [.. bytes.Skip(1).Zip(bytes, (after, before) => after - before).Order()];
        That(growth[3] < 16_000 && growth.Sum() < 4_000_000, $"flat memory, but it grew by {string.Join(' ', growth)}");
    }

    /// <summary>The hub stalls halfway, and STORE is a folder with "sensevoice" but no VAD.</summary>
    public static async Task HubStalledDownloadIsCancelled()
    {
        using var stop = new CancellationTokenSource();
        var progress = new AtOnce(now => stop.CancelAfter(now.Done > 0 ? 0 : Timeout.Infinite));
        await Throws<OperationCanceledException>("", () => SpeechModel.LoadAsync("sensevoice", new() { DownloadFolder = Store }, progress, stop.Token));
    }

    public static async Task HubModelByName()
    {
        HarkenProgress last = default;
        List<string> log = [];
        var options = new ModelOptions { DownloadFolder = Store, Log = (_, line) => log.Add(line) };
        using SpeechModel model = await SpeechModel.LoadAsync("sensevoice", options, new AtOnce(now => last = now));
        That(last is { Activity: HarkenActivity.Downloading, Subject: "fsmn-vad", Total: > 1e6 });
        That(log.Any(line => line.StartsWith($"sensevoice on {model.Device.Name}")));
        Same(model.Transcribe("en-short.flac").Model, "sensevoice");

        var store = new ModelStore(Store);
        bool HasVad() => store.List().Single(entry => entry.Name == "fsmn-vad").Path is not null;
        That(HasVad());
        store.Remove("fsmn-vad");
        That(!HasVad());
        await store.DownloadAsync("fsmn-vad");
        That(HasVad());
    }

    private static string Store => Environment.GetEnvironmentVariable("STORE")!;

    private static SpeechModel Load() => SpeechModel.Load("model.gguf", new() { Preference = Backend.Cpu, Threads = 1 });

    private static float[] Samples(string path) => MemoryMarshal.Cast<byte, float>(File.ReadAllBytes(path)).ToArray();

    private static async IAsyncEnumerable<ReadOnlyMemory<float>> Chunks(float[] sound, Action atEnd)
    {
        foreach (float[] chunk in sound.Chunk(1600))
        {
            await Task.Yield();
            yield return chunk;
        }
        atEnd();
    }

    private static void Collect()
    {
        GC.Collect();
        GC.WaitForPendingFinalizers();
        GC.Collect();
    }

    [DllImport("libc.so.6")]
    private static extern MallocFacts mallinfo2();

    [StructLayout(LayoutKind.Explicit, Size = 80)]
    private struct MallocFacts
    {
        [FieldOffset(56)]
        public nuint InUse; // uordblks
    }
}
