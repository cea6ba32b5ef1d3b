#include "engine/archive.h"

#include <algorithm>

namespace safegate::engine {

Result<Page> fill_page(std::string_view cursor, size_t limit, Duration patience, const PageSearch& search) {
  const Instant deadline = now() + patience;
  Page found{.next = std::string(cursor)};
  do {
    Result<Page> page = search(found.next, limit - found.messages.size(), patience);
    if (!page) return page;
    std::ranges::move(page->messages, std::back_inserter(found.messages));
    found.next = std::move(page->next);
    patience = deadline - now();
  } while (!found.next.empty() && found.messages.size() < limit && patience > 0s);
  return found;
}

}  // namespace safegate::engine
