#include "prompt.hpp"

#include <millrace/engine/sql/syntax/lexer.hpp>

#include <fcntl.h>
#include <histedit.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <clocale>
#include <csignal>
#include <cstdio>
#include <cstdlib>

namespace millrace::cli {

namespace {

constexpr int kHistoryEntries = 1000;

/// Makes the file, for its owner only. Empty if there is no place for it.
std::string history_file() {
  const char* const state = std::getenv("XDG_STATE_HOME");
  const char* const home = std::getenv("HOME");
  const bool has_state = state != nullptr && *state == '/';
  if (!has_state && home == nullptr) return {};
  const std::string path = (has_state ? state : home + std::string("/.local/state")) + "/millrace/history";
  for (size_t slash = 0; (slash = path.find('/', slash + 1)) != std::string::npos;)
    mkdir(path.substr(0, slash).c_str(), S_IRWXU);
  const int file = open(path.c_str(), O_WRONLY | O_CREAT | O_CLOEXEC, S_IRUSR | S_IWUSR);
  return file >= 0 && close(file) == 0 ? path : "";
}

class Editor {
 public:
  Editor()
      : history_(history_init(), history_end),
        // What is typed stays on the terminal when rows go elsewhere.
        line_(el_init("millrace", stdin, stderr, stderr), el_end),
        file_(history_file()) {
    if (!history_ || !line_) throw Error("cannot set up the prompt");
    history(history_.get(), &event_, H_SETSIZE, kHistoryEntries);
    history(history_.get(), &event_, H_SETUNIQUE, 1);
    if (!file_.empty()) history(history_.get(), &event_, H_LOAD, file_.c_str());
    el_set(line_.get(), EL_EDITOR, "emacs");
    el_set(line_.get(), EL_SIGNAL, 1);
    el_set(line_.get(), EL_HIST, history, history_.get());
    el_set(line_.get(), EL_CLIENTDATA, this);
    el_set(line_.get(), EL_PROMPT, prompt);
    el_set(line_.get(), EL_BIND, "^R", "em-inc-search-prev", nullptr);
    el_set(line_.get(), EL_BIND, "^W", "ed-delete-prev-word", nullptr);
    el_source(line_.get(), nullptr);
  }

  /// Lines up to one that ends a statement. Nothing once the user leaves.
  std::optional<std::string> read() {
    for (text_.clear(); !sql::Script::is_complete(text_);) {
      int count = 0;
      const char* const line = el_gets(line_.get(), &count);
      if (line == nullptr) {
        const bool was_interrupted = count < 0 && errno == EINTR;
        std::fputs("\n", stderr);
        if (!was_interrupted) return std::nullopt;
        text_.clear();
        continue;
      }
      text_ += line;
      sql::syntax::Lexer lexer(text_);
      const sql::syntax::Token first = lexer.next();
      if (first.is("QUIT") || first.is("EXIT")) return std::nullopt;
      if (first.kind == sql::syntax::Token::Kind::end) text_.clear();
    }
    text_.erase(text_.find_last_not_of("\r\n") + 1);
    if (!sql::syntax::may_hold_secrets(text_)) {
      history(history_.get(), &event_, H_ENTER, text_.c_str());
      if (!file_.empty()) history(history_.get(), &event_, H_SAVE, file_.c_str());
    }
    return text_;
  }

 private:
  static const char* prompt(EditLine* line) {
    void* editor = nullptr;
    el_get(line, EL_CLIENTDATA, &editor);
    return static_cast<Editor*>(editor)->text_.empty() ? "millrace> " : "     ...> ";
  }

  std::unique_ptr<History, void (*)(History*)> history_;
  std::unique_ptr<EditLine, void (*)(EditLine*)> line_;
  HistEvent event_{};
  std::string file_;
  std::string text_;
};

}  // namespace

void run_prompt(Runner& runner) {
  std::setlocale(LC_CTYPE, "");
  // It only ends the wait for a line. A job puts a handler of its own in its place.
  struct sigaction interrupt{};
  interrupt.sa_handler = [](int /*signal*/) {};
  sigaction(SIGINT, &interrupt, nullptr);
  Editor editor;
  std::fputs("End a statement with a semicolon. Ctrl-C stops a query, and Ctrl-D leaves.\n", stderr);
  while (const std::optional<std::string> text = editor.read()) {
    runner.run(*text, "query");
    if (runner.last_signal() == SIGTERM || runner.last_signal() == SIGPIPE) return;
  }
}

}  // namespace millrace::cli
