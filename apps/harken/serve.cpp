#include "base/files.h"
#include "harken/commands.h"
#include "harken/system.h"
#include "server/service.h"

namespace harken::app {
namespace {

constexpr const char* kKeyVariable = "HARKEN_API_KEY";

}  // namespace

int serve(const ModelArguments& model_arguments, ServeArguments arguments, Console& console) {
  server::Guard& guard = arguments.guard;
  if (guard.api_key.empty()) guard.api_key = environment_variable(kKeyVariable).value_or("");
  guard.hosts.push_back(arguments.listener.host);
  const RequestOptions request(arguments.request);

  prepare_for_many_clients();
  // The address comes first, so that a mistake in it costs no download.
  server::Listener listener(arguments.listener);
  if (!listener.is_loopback() && guard.api_key.empty() && !arguments.no_api_key) {
    throw UsageError(arguments.listener.host +
                     " can be reached from other machines, so set a key in " + kKeyVariable +
                     ", or pass --no-api-key to let anyone in.");
  }
  const Model model = load_model(model_arguments, console);
  const Live trial(model, request.options);  // a default that the model refuses is an error now

  server::Context context(model, request.options, arguments.limits,
                          [&](const std::string& message) { console.complain("error", message); });
  server::Service service(context, guard, [&] { return listener.connections(); });
  const GracefulStop on_signal([&] { listener.stop(); });
  listener.open();
  console.print("Serving transcription on " + listener.url() + "\n");
  if (listener.run(service)) return 0;
  console.complain("warning", "some work was cut off, since it outlasted --drain-seconds");
  return 1;
}

}  // namespace harken::app
