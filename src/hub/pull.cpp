#include "hub/pull.h"

#include <iomanip>
#include <vector>

#include "base/file_system.h"
#include "hub/disk.h"
#include "hub/repository.h"
#include "hub/whisper_files.h"

namespace harken {
namespace {

// A configuration or an index is read before the download has been announced.
constexpr uint64_t kLargestJsonBytes = 16 << 20;

// Inside the model's folder, so that renaming never crosses disks.
Path partial_folder(const Path& folder) { return folder / ".partial"; }

class Pull {
 public:
  Pull(const ModelSource& source, const Path& folder, const HubSettings& settings,
       const Observer& observer)
      : source_(source),
        folder_(folder),
        observer_(observer),
        repository_(source, settings, observer) {}

  void run() {
    std::vector<RemoteFile> missing;
    for (const std::string& name : file_names()) {
      if (!is_file(folder_ / name)) missing.push_back(repository_.describe(name, waiting_));
    }
    const std::vector<Path> parts = download(missing);
    for (size_t i = 0; i < parts.size(); ++i) move_file(parts[i], folder_ / missing[i].name);
    delete_path(partial_folder(folder_));
  }

 private:
  std::vector<std::string> file_names() {
    if (source_.is_gguf()) return {source_.weights};
    const FileSet files{.has =
                            [&](const std::string& name) {
                              return is_file(folder_ / name) || repository_.has(name, waiting_);
                            },
                        .local_copy = [&](const std::string& name) { return local_json(name); }};
    check_whisper_config(files);
    return whisper_files(files);
  }

  Path local_json(const std::string& name) {
    if (is_file(folder_ / name)) return folder_ / name;
    const RemoteFile& file = repository_.describe(name, waiting_);
    return repository_.download(file, partial_folder(folder_), [&](uint64_t bytes) {
      if (file.bytes.value_or(bytes) > kLargestJsonBytes) {
        fail(ErrorCode::kBadModel, "its ", name, " is over ", kLargestJsonBytes >> 20, " MiB");
      }
      waiting_(bytes);
    });
  }

  std::vector<Path> download(const std::vector<RemoteFile>& files) {
    uint64_t total = 0;
    bool sizes_known = true;
    for (const RemoteFile& file : files) {
      total += file.bytes.value_or(0);
      sizes_known = sizes_known && file.bytes;
    }
    observer_.log(LogLevel::kInfo, "downloading ", source_.name, " (",
                  sizes_known ? "" : "at least ", std::fixed, std::setprecision(1),
                  static_cast<double>(total) / 1e6, " MB) to ", in_quotes(folder_));

    std::vector<Path> parts;
    uint64_t done = 0;
    const auto on_progress = [&](uint64_t bytes) { report(done + bytes, sizes_known ? total : 0); };
    for (const RemoteFile& file : files) {
      if (file.checksum.empty()) {
        observer_.log(LogLevel::kWarning, "the server gives no checksum for ", file.name,
                      ", so only its size is checked");
      }
      parts.push_back(repository_.download(file, partial_folder(folder_), on_progress));
      done += file_bytes(parts.back());
    }
    report(done, done);
    return parts;
  }

  void report(uint64_t done, uint64_t total) const {
    observer_.report(
        {Activity::kDownload, source_.name, static_cast<double>(done), static_cast<double>(total)});
  }

  const ModelSource& source_;
  const Path& folder_;
  const Observer& observer_;
  Repository repository_;
  // Lets the caller cancel before there is anything to count.
  Repository::OnProgress waiting_ = [this](uint64_t /*bytes*/) { report(0, 0); };
};

// Leaves no trace of a repository that is of no use, but keeps whatever the user put there.
void discard_download(const Path& folder) {
  delete_path(partial_folder(folder));
  // A folder that cannot be listed is not deleted either.
  if (is_folder(folder) && folder_entries(folder).empty()) file_system::remove_all(folder);
}

}  // namespace

void pull_model(const ModelSource& source, const Path& folder, const HubSettings& settings,
                const Observer& observer) {
  try {
    Pull(source, folder, settings, observer).run();
  } catch (const Error& error) {
    switch (error.code()) {
      case ErrorCode::kNetwork:
      case ErrorCode::kHubRefused:
        fail(error.code(), error.what(),
             ". Set HF_ENDPOINT to a mirror of Hugging Face that you can reach, or put ",
             source.is_gguf() ? source.weights : usual_whisper_files(), " into ", in_quotes(folder),
             " by hand.");
      case ErrorCode::kBadModel:
        discard_download(folder);
        fail(error.code(), "cannot use ", source.repository, " from ", settings.public_endpoint(),
             ": ", error.what(), ".");
      default:
        throw;
    }
  }
}

}  // namespace harken
