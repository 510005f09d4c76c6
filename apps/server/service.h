// The routes, and who is let in to them.
#pragma once

#include "server/context.h"
#include "server/guard.h"
#include "server/workers.h"

namespace harken::server {

class Service final : public Handler {
 public:
  Service(Context& context, Guard guard, std::function<int()> count_connections);

  void admit(Request& request) override;
  Response refuse(const Request& request) override;
  void handle(Request request, std::shared_ptr<Exchange> exchange) override;
  std::string subprotocol(const Request& request) override;
  std::shared_ptr<Conversation> converse(Request request,
                                         std::shared_ptr<WebSocket> socket) override;

 private:
  Response describe(const Request& request) const;
  Json model_json(std::string_view id) const;
  Headers usual_headers(const Request& request) const;
  Response finish(const Request& request, Response response);

  Context& context_;
  const Guard guard_;
  const std::function<int()> count_connections_;
  const int64_t started_at_;
  Workers workers_;
};

}  // namespace harken::server
