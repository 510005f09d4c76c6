using System.Diagnostics;
using System.Reflection;
using System.Runtime.InteropServices;
using System.Text.Json;
using Harken;

/// <summary>The .NET side of ../run.py: MODEL VAD SAMPLES LONG_FILE SECONDS. Prints the milliseconds of each pair of calls.</summary>
internal static class Pairs
{
    public static async Task Run(string[] args)
    {
        using var model = SpeechModel.Load(args[0], new() { Vad = args[1] });
        float[] samples = MemoryMarshal.Cast<byte, float>(File.ReadAllBytes(args[2])).ToArray();
        var options = new TranscribeOptions { Language = "en" };
        var handle = (SafeHandle)typeof(SpeechModel).GetProperty("Handle", BindingFlags.Instance | BindingFlags.NonPublic)!.GetValue(model)!;
        nint library = NativeLibrary.Load("libharken", typeof(SpeechModel).Assembly, null);

        foreach (string? path in new[] { null, args[3] })
        {
            AudioInput input = path ?? AudioInput.FromSamples(samples);
            await Measure("`Transcribe`", path, () => Task.FromResult(model.Transcribe(input, options)));
            await Measure("`TranscribeAsync`", path, () => model.TranscribeAsync(input, options));
        }

        async Task Measure(string call, string? path, Func<Task<Transcript>> transcribe)
        {
            string text = (await transcribe()).Text;
            List<double[]> pairs = [];
            for (var all = Stopwatch.StartNew(); pairs.Count < 6 || all.Elapsed.TotalSeconds < double.Parse(args[4]);)
            {
                var pair = new double[2];
                foreach (int side in new[] { pairs.Count % 2, 1 - (pairs.Count % 2) })
                {
                    long start = Stopwatch.GetTimestamp();
                    pair[side] = side == 0 ? time_c_call(library, handle, path, samples, (nuint)samples.Length, text)
                        : (await transcribe()).Text == text ? Stopwatch.GetElapsedTime(start).TotalMilliseconds : -1;
                }
                pairs.Add(pair);
            }
            Console.WriteLine(JsonSerializer.Serialize(new { call = ".NET " + call, is_file = path is not null, device = model.Device.Name, pairs }));
        }
    }

    [DllImport("c_call")]
    private static extern double time_c_call(nint library, SafeHandle model, string? path, float[] samples, nuint count, string text);
}
