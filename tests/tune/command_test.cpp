// `bromide tune` and `bromide records`, on the CPU, with workers and compilers that misbehave.
#include <arpa/inet.h>
#include <gtest/gtest.h>
#include <sys/stat.h>

#include <chrono>

#include "support/descriptor.h"
#include "support/files.h"
#include "support/process.h"
#include "support/text.h"

namespace bromide {
namespace {

#define EXPECT_HAS(text, part) EXPECT_PRED_FORMAT2(::testing::IsSubstring, part, text)

class TuneCommand : public ::testing::Test {
 protected:
  void SetUp() override {
    write("box.pipe",
          "input a: f32[w, h]\noutput out[w - 2, h - 2]\nestimate w = 258, h = 130\n"
          "rows(x, y) = a(x, y) + a(x + 1, y) + a(x + 2, y)\n"
          "out(x, y) = rows(x, y) + rows(x, y + 1) + rows(x, y + 2)\n");
  }

  void write(const std::string& name, const std::string& text) const {
    write_file_atomically(folder.file(name), text);
  }
  void write_script(const std::string& name, const std::string& text) const {
    write(name, "#!/bin/bash\n" + text);
    ::chmod(folder.file(name).c_str(), 0700);
  }

  // In the test's folder, with the programs in PATH.
  ProcessResult shell(const std::string& script) {
    const auto start = std::chrono::steady_clock::now();
    const ProcessResult result = run_process(
        {"env", "-C", folder.path(), "bash", "-c", script},
        {.environment = {"BROMIDE_TARGET=cpu", "BROMIDE_DB",
                         "BROMIDE_CACHE_DIR=" + folder.file("cache"),
                         concat("PATH=", folder_of(BROMIDE_COMMAND), ':', environment("PATH"))},
         .timeout_seconds = 300});
    seconds = std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
    return result;
  }
  std::string succeed(const std::string& script) {
    const ProcessResult result = shell(script);
    EXPECT_EQ(result.exit_code, 0) << script << '\n' << result.output << result.errors;
    return result.output + result.errors;
  }
  std::string fail(const std::string& script, int status = 1) {
    const ProcessResult result = shell(script);
    EXPECT_EQ(result.exit_code, status) << script << '\n' << result.output << result.errors;
    return result.errors;
  }

  TemporaryFolder folder;
  double seconds = 0;
};

const std::string kTune = "bromide tune box.pipe --seconds 200 --trials 5 ";
// Until a run in the background has stored this many timings of kernels.
const std::string kAwait =
    "until [ $(bromide records export | grep -c '\"tile\",\"dev') -ge 3 ]; do sleep 0.1; done\n";

TEST_F(TuneCommand, WhatWinsIsUsedUnaskedHereAndWhereItIsImported) {
  succeed("bromide bench box.pipe --seconds 0.01");
  const std::string table = succeed(kTune + "-o won.sched --report report.json");
  EXPECT_HAS(table, "untuned us    tuned us   tried  kernel");
  EXPECT_HAS(read_file(folder.file("report.json")), "\"untuned_us\"");
  succeed(
      "bromide schedule box.pipe | cmp - won.sched && bromide bench box.pipe --check --seconds "
      "0.01");
  // Stored records are found by this hash, so it must never change.
  EXPECT_HAS(succeed("bromide records list"), "9558d918353c142f  box, sizes 258 130 256 128");
  const std::string lines = succeed("bromide records export | tee all.jsonl");
  for (const std::string& name : {folder.path(), std::string("box"), std::string("\"rows\"")})
    EXPECT_EQ(lines.find(name), std::string::npos) << name;
  succeed(
      "bromide records import all.jsonl --db pool.db && bromide schedule box.pipe --db pool.db | "
      "cmp - won.sched");
  EXPECT_HAS(succeed("bromide records import --db pool.db < all.jsonl"), " 0 records added");

  // A winner that is certainly not the model's, and then one that is no schedule at all.
  const std::string with_height =
      "bromide records export --winners | sed -E 's/\"points1\":[0-9]+/\"points1\":1/g; "
      "s/\"threads1\":[0-9]+/\"threads1\":HEIGHT/g'";
  succeed(with_height + " | sed s/HEIGHT/4/g | bromide records import --db odd.db");
  EXPECT_HAS(succeed("bromide schedule box.pipe --db odd.db"), "y_tile, 4)");
  EXPECT_HAS(succeed("bromide compile box.pipe --db odd.db --emit source -o odd && bromide compile "
                     "box.pipe --db off --emit source -o plain && diff -rq odd plain; true"),
             "differ");
  // A compiled program in the cache must not hide the new records.
  const std::string blocks =
      "bromide bench box.pipe --check --seconds 0.01 --report r.json >/dev/null && grep blocks "
      "r.json";
  const std::string plain = succeed("export BROMIDE_DB=late.db; " + blocks);
  EXPECT_NE(succeed("export BROMIDE_DB=late.db; cp odd.db late.db; " + blocks), plain);
  succeed(with_height +
          " | sed -E 's/HEIGHT/-5/g; s/(\"place[0-9]+\"):[0-9]/\\1:99/g' | bromide records import "
          "--db bad.db");
  succeed("cmp <(bromide schedule box.pipe --db bad.db) <(bromide schedule box.pipe --db off)");
}

TEST_F(TuneCommand, AKillLosesNoTrialAndCtrlCFinishes) {
  succeed("bromide tune box.pipe --seconds 200 &\n" + kAwait + "kill -KILL $!");
  EXPECT_HAS(succeed("bromide records list"), "unfinished");
  const std::string before = succeed("bromide records export");
  // Job control lets the whole group be interrupted, as a terminal does.
  const std::string output = succeed(
      "set -m; n=$(bromide records export | wc -l); bromide tune box.pipe --seconds 200 &\n"
      "until [ $(bromide records export | wc -l) -gt $((n + 2)) ]; do sleep 0.1; done; kill -INT "
      "-- -$!; wait $!");
  EXPECT_HAS(output, "Resumed from");
  EXPECT_EQ(output.find("failed"), std::string::npos) << output;
  EXPECT_LT(seconds, 100);
  EXPECT_TRUE(
      succeed("bromide records export | sed 's/\"confirmed\":true,//'").starts_with(before));
  EXPECT_HAS(succeed("bromide records export --winners"), "\"pipeline\"");
}

TEST_F(TuneCommand, CandidatesThatCrashHangOrLieAreRecordedAndNeverWin) {
  // The second and third distinct kernels get the fault. A run has one kind, since a candidate of
  // several kernels shows only its first fault.
  write_script("cc", R"sh(seen=seen-$1; mkdir -p $seen; id=$seen/$(cksum <"$2" | tr -d ' ')
n=$(flock $seen bash -c "[ -e $id ] || echo \$(ls $seen | wc -l) >$id; cat $id")
declare -A faults=([wrong]='return;' [crashed]='*(volatile int*)0 = 0;' [hung]='for (volatile int i = 1; i;) {}')
case $n in 1 | 2) fault=${faults[$1]} ;; *) fault= ;; esac
sed -E "s/(void\* scratch\) \{)/\1 $fault/" "$2" | cc -O1 -shared -fPIC -x c - -o "$3" -lm)sh");
  for (const std::string fate : {"wrong", "crashed", "hung"}) {
    const std::string faulty =
        concat("export BROMIDE_CPU_COMPILER='./cc ", fate, "' BROMIDE_DB=", fate, ".db; ");
    EXPECT_HAS(succeed(faulty + "bromide tune box.pipe --seconds 200 --trials 9 --trial-seconds 3"),
               "bromide: note: " + fate);
    EXPECT_HAS(succeed(faulty + "bromide records export"), "\"outcome\":\"" + fate);
    succeed(faulty + "bromide bench box.pipe --check --seconds 0.01");
  }
}

TEST_F(TuneCommand, EndsInTimeWhateverHangs) {
  write_script(
      "cc",
      "id=$(cksum <\"$1\" | tr -d ' '); [ -e first ] || echo $id >first\n"
      "[ $(cat first) = $id ] || exec sleep 60\ncc -O0 -shared -fPIC \"$1\" -o \"$2\" -lm");
  succeed("BROMIDE_CPU_COMPILER=./cc bromide tune box.pipe --seconds 5");
  EXPECT_LT(seconds, 10);
  EXPECT_HAS(
      fail("BROMIDE_CPU_COMPILER='bash -c \"exec sleep 60\"' bromide tune box.pipe --seconds 0.5"),
      "more time");
  EXPECT_LT(seconds, 5.5);
  EXPECT_HAS(fail("bromide tune box.pipe --seconds 0.5 --remote 'sleep 60'"), "gave no answer");
  EXPECT_LT(seconds, 5.5);
}

TEST_F(TuneCommand, WorkersShareTheTrialsAndMayDisconnectOrTalkNonsense) {
  // The first connection to each goes wrong after the setup and a trial or two.
  write_script("cut",
               "echo Welcome; mkdir cut.once 2>/dev/null || exec bromide-run --serve\n"
               "exec stdbuf -o0 head -c 750 < <(exec bromide-run --serve 3<&0 <&3)");
  write_script(
      "garbles",
      "mkdir garbles.once 2>/dev/null || exec bromide-run --serve\n"
      "exec 3<&0; { stdbuf -o0 head -c 750; exec yes; } < <(exec bromide-run --serve <&3)");
  // One fault to a run: a candidate that loses two workers is rightly blamed for it.
  for (const auto& [worker, note] :
       {std::pair("cut", "the worker was lost: it exited"), {"garbles", "talks nonsense"}}) {
    const std::string database = concat(" --db ", worker, ".db");
    const std::string output =
        succeed(concat("bromide tune box.pipe --seconds 200 --trials 12 --remote ./", worker,
                       " --remote ./", worker, " --remote false", database));
    EXPECT_HAS(output, note);
    EXPECT_HAS(output, "the worker `false` failed");
    EXPECT_EQ(succeed("bromide records export" + database).find("crashed"), std::string::npos);
  }
}

TEST_F(TuneCommand, ExplainsWhatItCannotDo) {
  EXPECT_HAS(fail(kTune + "--remote yes"), "talks nonsense");
  EXPECT_HAS(fail(kTune + "--remote cat"), "talks nonsense");
  EXPECT_HAS(fail(kTune + "--remote no-such-program"), "cannot run 'no-such-program'");
  EXPECT_HAS(fail(kTune + "--remote 'bash -c \"echo no route >&2; exit 255\"'"),
             "status 255: no route");
  EXPECT_HAS(fail(kTune + "--target arm-32-android"), "the worker's machine is");
  EXPECT_HAS(fail(kTune + "--size 2000x2000"), "change or remove the estimates");
  EXPECT_HAS(fail(kTune + "--db off"), "no tuning database");
  EXPECT_HAS(fail(kTune + "-o no/such/folder.sched"), "no/such");
  EXPECT_HAS(fail(kTune + "--strategy clever", 2), "annealing");
  EXPECT_HAS(fail("bromide tune box.pipe --seconds 0", 2), "--seconds");
  EXPECT_HAS(fail("echo 'rows.compute_root()' > hand.sched; " + kTune + "--schedule hand.sched"),
             "nothing to tune");
  EXPECT_HAS(fail("echo hello | bromide-run --serve"), "bromide tune");
  EXPECT_HAS(fail("echo '{\"cut' > cut.jsonl; bromide records import cut.jsonl"),
             "cut.jsonl, line 1");
  EXPECT_HAS(succeed("echo notes > notes.db; bromide schedule box.pipe --db notes.db"),
             "without tuning records");
}

int free_loopback_port() {
  const Descriptor socket(::socket(AF_INET, SOCK_STREAM, 0));
  sockaddr_in address{.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
  socklen_t length = sizeof address;
  EXPECT_EQ(::bind(socket.get(), reinterpret_cast<sockaddr*>(&address), length), 0);
  ::getsockname(socket.get(), reinterpret_cast<sockaddr*>(&address), &length);
  return ntohs(address.sin_port);
}

TEST_F(TuneCommand, WorksThroughSsh) {
  if (!file_exists("/usr/sbin/sshd") || find_program("ssh").empty())
    GTEST_SKIP() << "OpenSSH is not installed";
  const int port = free_loopback_port();
  write("sshd_config", concat("ListenAddress 127.0.0.1:", port, "\nHostKey ", folder.file("host"),
                              "\nAuthorizedKeysFile ", folder.file("user.pub"),
                              "\nPidFile none\nStrictModes no\nUsePAM no\nAuthenticationMethods "
                              "publickey\nDisableForwarding yes\n"));
  write("ssh_config", concat("Host device\nHostName 127.0.0.1\nPort ", port, "\nIdentityFile ",
                             folder.file("user"),
                             "\nIdentitiesOnly yes\nIdentityAgent none\nBatchMode "
                             "yes\nHostKeyAlias device\nUserKnownHostsFile ",
                             folder.file("known"), '\n'));
  const std::string output = succeed(R"sh(set -e
for key in host user; do ssh-keygen -q -t ed25519 -N '' -f $key; done
echo "device $(cat host.pub)" >known
[ $(id -u) != 0 ] || mkdir -p /run/sshd
/usr/sbin/sshd -D -f "$PWD/sshd_config" -E "$PWD/log" >/dev/null 2>&1 &
trap "kill $!" EXIT
until grep -qs 'Server listening' log; do kill -0 $!; sleep 0.05; done
)sh" + kTune + "--remote 'ssh -F ssh_config device " BROMIDE_RUN " --serve'");
  EXPECT_HAS(output, "in all");
  EXPECT_HAS(read_file(folder.file("log")), "Accepted publickey");
  EXPECT_EQ(succeed("bromide records export").find("127.0.0.1"), std::string::npos);
}

}  // namespace
}  // namespace bromide
