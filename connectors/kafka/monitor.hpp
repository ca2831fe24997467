#pragma once

#include <millrace/connectors/kafka/share.hpp>

#include <condition_variable>
#include <functional>
#include <thread>

namespace millrace::kafka {

/// What a Monitor has found out.
struct Survey {
  /// Those that there are now, if they have changed.
  std::optional<Partitions> partitions;
  /// Their latest offsets, and when the brokers were asked. Empty if those did not answer.
  KafkaOffsets ends;
  std::chrono::steady_clock::time_point asked_at;
};

/// The offsets that are still to be committed. Any thread may use it.
class PendingCommit {
 public:
  /// Replaces what it holds.
  void put(KafkaOffsets offsets);
  /// Unless it holds newer ones.
  void put_back(KafkaOffsets offsets);
  std::optional<KafkaOffsets> take();

 private:
  std::mutex mutex_;
  std::optional<KafkaOffsets> offsets_;
};

/// The thread that does an endless reader's slow work: it finds new partitions, learns where each ends, and commits
/// offsets. It tries again while the cluster is away. Any thread may call it.
class Monitor {
 public:
  /// It borrows the clients, the options and the share. `notify` is called on its thread when there is a new survey.
  Monitor(const Client& prober, const Client& fetching, const KafkaReadOptions& options, const Share& share,
          Partitions known, std::shared_ptr<PendingCommit> pending, std::function<void()> notify);
  Monitor(const Monitor&) = delete;
  Monitor& operator=(const Monitor&) = delete;
  /// Makes one more try at the last commit.
  ~Monitor();

  /// The ends matter only to a watermark, and are not asked for until this is called.
  void watch_ends() { watches_ends_ = true; }
  std::optional<Survey> take_survey();

 private:
  void run();
  void commit();
  void survey();
  bool discover();

  const Client& prober_;
  const Client& fetching_;
  const KafkaReadOptions& options_;
  const Share& share_;
  const std::shared_ptr<PendingCommit> pending_;
  const std::function<void()> notify_;
  std::atomic<bool> watches_ends_ = false;

  // The thread's own.
  Partitions known_;
  std::chrono::steady_clock::time_point last_discovery_ = std::chrono::steady_clock::now();
  int failed_commits_ = 0;

  std::mutex mutex_;
  std::condition_variable changed_;
  std::optional<Survey> survey_;
  bool is_ending_ = false;
  std::thread thread_;
};

}  // namespace millrace::kafka
