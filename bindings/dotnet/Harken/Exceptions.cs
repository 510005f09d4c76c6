namespace Harken;

/// <summary>The base of all that Harken reports. Each message names the cause and the remedy.</summary>
/// <param name="message">The cause and the remedy.</param>
/// <param name="innerException">What led to it.</param>
public class HarkenException(string message, Exception? innerException = null) : Exception(message, innerException)
{
    internal static HarkenException Of(int status, string message) => status switch
    {
        1 => new InvalidOptionException(message),
        2 => new UnsupportedOptionException(message),
        3 => new FileException(message),
        4 => new BadModelException(message),
        5 => new BadAudioException(message),
        6 => new NetworkException(message),
        7 => new HubRefusedException(message),
        8 => new DeviceException(message),
        9 => new NotEnoughMemoryException(message),
        10 => new NonFiniteException(message),
        _ => new HarkenException(message),
    };
}

/// <summary>There is no native library to load. The message names the package to add.</summary>
/// <param name="message">The cause and the remedy.</param>
/// <param name="innerException">The system's own reason.</param>
public sealed class BackendNotFoundException(string message, Exception? innerException = null)
    : HarkenException(message, innerException);

/// <summary>An option is out of range, or at odds with another.</summary>
/// <param name="message">The cause and the remedy.</param>
public sealed class InvalidOptionException(string message) : HarkenException(message);

/// <summary>The model cannot honour an option.</summary>
/// <param name="message">The cause and the remedy.</param>
public sealed class UnsupportedOptionException(string message) : HarkenException(message);

/// <summary>A file is missing, unreadable or unwritable.</summary>
/// <param name="message">The cause and the remedy.</param>
public sealed class FileException(string message) : HarkenException(message);

/// <summary>The model's files are damaged, or of an unknown kind.</summary>
/// <param name="message">The cause and the remedy.</param>
public sealed class BadModelException(string message) : HarkenException(message);

/// <summary>The input holds no sound that can be decoded.</summary>
/// <param name="message">The cause and the remedy.</param>
public sealed class BadAudioException(string message) : HarkenException(message);

/// <summary>A download failed.</summary>
/// <param name="message">The cause and the remedy.</param>
public class NetworkException(string message) : HarkenException(message);

/// <summary>The hub has no such model, or not for this user.</summary>
/// <param name="message">The cause and the remedy.</param>
public sealed class HubRefusedException(string message) : NetworkException(message);

/// <summary>The GPU cannot be used, and falling back is not allowed.</summary>
/// <param name="message">The cause and the remedy.</param>
public sealed class DeviceException(string message) : HarkenException(message);

/// <summary>The host or the card has too little memory.</summary>
/// <param name="message">The cause and the remedy.</param>
public sealed class NotEnoughMemoryException(string message) : HarkenException(message);

/// <summary>The network's result was NaN or infinite.</summary>
/// <param name="message">The cause and the remedy.</param>
public sealed class NonFiniteException(string message) : HarkenException(message);
