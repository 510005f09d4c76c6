#include "api/boundary.h"
#include "hub/model_store.h"

using namespace harken;

namespace {

ModelStore open_store(const harken_store_options* options) {
  return ModelStore(path_from_utf8(text_or(complete(options).store, "")));
}

}  // namespace

harken_status harken_store_list(const harken_store_options* options, harken_entry_callback visit,
                                void* user_data) {
  return guarded([&] {
    required(visit, "visit");
    for (const ModelListing& model : open_store(options).list()) {
      const std::string path = to_utf8(model.path.value_or(""));
      const harken_store_entry entry = {model.name.c_str(), model.description.c_str(),
                                        model.licence.c_str(), model.path ? path.c_str() : nullptr,
                                        model.bytes};
      visit(user_data, &entry);
    }
  });
}

harken_status harken_store_pull(const char* name, const harken_store_options* options) {
  return guarded([&] {
    const harken_store_options given = complete(options);
    const Observer observer = make_observer(given.log, given.progress, given.user_data);
    const Path path = open_store(options).fetch(required(name, "name"), Need::kRequired, observer);
    observer.log(LogLevel::kInfo, name, " is at ", in_quotes(path));
  });
}

harken_status harken_store_remove(const char* name, const harken_store_options* options) {
  return guarded([&] { open_store(options).remove(required(name, "name")); });
}
