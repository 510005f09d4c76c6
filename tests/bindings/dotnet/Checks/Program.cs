// Runs in the folder of the test inputs.
using System.Reflection;
using System.Runtime.InteropServices;
using System.Text.Json;
using Harken;

switch (args)
{
    case ["check", string name]:
        await (Task)typeof(Checks).GetMethod(name)!.Invoke(null, null)!;
        Console.WriteLine("passed");
        break;
    case ["layout"]:
        PrintLayouts();
        break;
    case ["choose", .. string[] settings]:
        Choose(settings);
        break;
    default:
        throw new ArgumentException("expected: check NAME, layout, or choose SETTING...");
}

// Loads two models, so that a warning could come twice, and prints what the second ran on.
static void Choose(string[] settings)
{
    HarkenRuntime.LibraryPath = settings.FirstOrDefault(Path.IsPathRooted);
    var options = new ModelOptions
    {
        Preference = Enum.GetValues<Backend>().FirstOrDefault(backend => settings.Contains(backend.ToString())),
        AllowFallback = !settings.Contains("no-fallback"),
        SkipCheck = settings.Contains("skip-check"),
    };
    try
    {
        using var first = SpeechModel.Load("model.gguf", options);
        using var model = SpeechModel.Load("model.gguf", options);
        DeviceInfo device = model.Device;
        Transcript heard = model.Transcribe("en-short.flac");
        Print(new { Backend = device.Backend.ToString(), device.Name, device.Card, device.Reason, device.GpuUnused, heard.Text, heard.Device });
    }
    catch (HarkenException error)
    {
        Print(new { Error = error.GetType().Name, Reason = error.Message });
    }
}

static void Print(object facts) => Console.WriteLine(JsonSerializer.Serialize(facts));

static void PrintLayouts()
{
    foreach (Type type in typeof(SpeechModel).Assembly.GetTypes().Where(type => type.Name.StartsWith("Native")))
    {
        if (type.IsValueType)
        {
            Console.WriteLine($"{type.Name} size {Marshal.SizeOf(type)}");
            foreach (FieldInfo field in type.GetFields())
            {
                Console.WriteLine($"{type.Name} {field.Name} {Marshal.OffsetOf(type, field.Name)} {Kind(field.FieldType)}");
            }
        }
        foreach (MethodInfo function in type.GetMethods().Where(method => method.Name.StartsWith("harken_")))
        {
            IEnumerable<Type> types = function.GetParameters().Select(parameter => parameter.ParameterType).Prepend(function.ReturnType);
            Console.WriteLine($"{function.Name} {string.Join(' ', types.Select(Kind))}");
        }
    }

    static string Kind(Type type) =>
        type == typeof(void) ? "void"
        : type == typeof(nint) || !type.IsPrimitive ? "pointer8"
        : (type == typeof(float) || type == typeof(double) ? "float" : "int") + Marshal.SizeOf(type);
}
