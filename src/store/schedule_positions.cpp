#include "store/schedule_positions.h"

#include "store/codec.h"
#include "store/data_folder.h"
#include "store/error.h"
#include "store/operation.h"
#include "store/write_transaction.h"

namespace safegate::store {
namespace {

constexpr std::string_view kSchedulePrefix = "schedule/";

std::string schedule_key(const std::string& name) { return std::string(kSchedulePrefix) + name; }

std::map<std::string, SchedulePosition> schedule_positions_in(const Transaction& txn) {
  std::map<std::string, SchedulePosition> positions;
  Cursor cursor(txn, Table::meta);
  for (auto row = cursor.at_or_after(kSchedulePrefix); row && row->key.starts_with(kSchedulePrefix);
       row = cursor.next()) {
    const auto [definition, done_until, given_up] = from_bytes<std::array<int64_t, 3>>(row->value);
    positions[std::string(row->key.substr(kSchedulePrefix.size()))] = {
        static_cast<uint64_t>(definition), std::chrono::sys_seconds(std::chrono::seconds(done_until)),
        std::chrono::sys_seconds(std::chrono::seconds(given_up))};
  }
  return positions;
}

void put_schedule_position(Transaction& txn, const std::string& name, const SchedulePosition& position) {
  const std::array<int64_t, 3> numbers = {static_cast<int64_t>(position.definition),
                                          position.done_until.time_since_epoch().count(),
                                          position.given_up.time_since_epoch().count()};
  txn.put(Table::meta, schedule_key(name), bytes_of(numbers));
}

class SchedulePositionOperation final : public LocalStoreOperation {
 public:
  SchedulePositionOperation(std::string name, std::optional<SchedulePosition> position)
      : name_(std::move(name)), position_(position) {}

  engine::CommitResult apply(WriteTransaction& write_txn, Copy& /*copy*/) const override {
    Transaction& txn = write_txn.txn();
    if (position_) {
      put_schedule_position(txn, name_, *position_);
    } else if (txn.get(Table::meta, schedule_key(name_))) {
      txn.erase(Table::meta, schedule_key(name_));
    }
    return engine::CommitResult::stored;
  }

 private:
  std::string name_;
  std::optional<SchedulePosition> position_;
};

}  // namespace

std::map<std::string, SchedulePosition> read_schedule_positions(const DataFolder& folder) {
  return or_exit([&] { return schedule_positions_in(Transaction(folder.store(kScheduleStore))); });
}

std::unique_ptr<const engine::StoreOperation> set_schedule_position(const std::string& name,
                                                                    std::optional<SchedulePosition> position) {
  return std::make_unique<SchedulePositionOperation>(name, position);
}

void rewrite_schedule_positions(Transaction& txn) {
  for (const auto& [name, position] : schedule_positions_in(txn)) put_schedule_position(txn, name, position);
}

}  // namespace safegate::store
