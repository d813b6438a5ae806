#include "ckptfs/blob/sealed_bucket.h"

#include <openssl/evp.h>
#include <openssl/hmac.h>

#include <optional>

#include "ckptfs/base/buffer.h"
#include "ckptfs/base/disk.h"
#include "ckptfs/base/wire.h"

namespace ckptfs::blob {
namespace {

constexpr size_t kNonceSize = 12;
constexpr size_t kTagSize = 16;
constexpr size_t kOverhead = kNonceSize + kTagSize;
// Every frame holds this many plain bytes but the last, which always holds fewer.
constexpr size_t kPlainFrame = 64 * kKiB;
constexpr size_t kSealedFrame = kPlainFrame + kOverhead;

Digest hmac(Bytes key, std::string_view text) {
  Digest digest;
  CHECK(HMAC(EVP_sha256(), key.data(), static_cast<int>(key.size()), bytes_of(text).data(),
             text.size(), digest.bytes.data(), nullptr) != nullptr);
  return digest;
}

// HKDF's expansion, for one block.
Digest expand(const Digest& master, std::string_view label) {
  return hmac(master.bytes, fmt::format("{}\x01", label));
}

class Cipher {
 public:
  Cipher(const Digest& key, bool sealing) {
    CHECK(EVP_CipherInit_ex(context_.get(), EVP_aes_256_gcm(), nullptr, key.bytes.data(), nullptr,
                            sealing) == 1);
  }

  // A nonce is drawn for every frame of every attempt, so no counter has to survive a recovery.
  void seal(uint64_t number, Bytes plain, uint8_t* frame) {
    fill_random({frame, kNonceSize});
    run(number, frame, plain, frame + kNonceSize);
    int length = 0;
    CHECK(EVP_CipherFinal_ex(context_.get(), frame, &length) == 1);
    uint8_t* tag = frame + kNonceSize + plain.size();
    CHECK(EVP_CIPHER_CTX_ctrl(context_.get(), EVP_CTRL_GCM_GET_TAG, kTagSize, tag) == 1);
  }

  // Decrypts in place. None if the frame fails authentication.
  std::optional<Bytes> open(uint64_t number, MutableBytes frame) {
    if (frame.size() < kOverhead) return std::nullopt;
    const MutableBytes body = frame.subspan(kNonceSize, frame.size() - kOverhead);
    run(number, frame.data(), body, body.data());
    uint8_t* tag = frame.last(kTagSize).data();
    CHECK(EVP_CIPHER_CTX_ctrl(context_.get(), EVP_CTRL_GCM_SET_TAG, kTagSize, tag) == 1);
    int length = 0;
    if (EVP_CipherFinal_ex(context_.get(), tag, &length) != 1) return std::nullopt;
    return body;
  }

 private:
  void run(uint64_t number, const uint8_t* nonce, Bytes in, uint8_t* out) {
    const std::string position = WireWriter().fixed64(number).take();
    EVP_CIPHER_CTX* context = context_.get();
    int length = 0;
    CHECK(EVP_CipherInit_ex(context, nullptr, nullptr, nullptr, nonce, -1) == 1);
    CHECK(EVP_CipherUpdate(context, nullptr, &length, bytes_of(position).data(), 8) == 1);
    if (in.empty()) return;
    CHECK(EVP_CipherUpdate(context, out, &length, in.data(), static_cast<int>(in.size())) == 1);
  }

  const std::unique_ptr<EVP_CIPHER_CTX, void (*)(EVP_CIPHER_CTX*)> context_{EVP_CIPHER_CTX_new(),
                                                                            EVP_CIPHER_CTX_free};
};

class Sealed final : public Bucket {
 public:
  Sealed(Bucket& below, const Keys& keys) : below_(below), keys_(keys) {}

  Status create(const std::string& name, Bytes bytes) override {
    Buffer memory;
    return below_.create(name, seal(name, bytes, memory));
  }

  Status overwrite(const std::string& name, Bytes bytes) override {
    Buffer memory;
    return below_.overwrite(name, seal(name, bytes, memory));
  }

  Status read(const std::string& name, uint64_t offset, size_t limit, std::string& into) override {
    const uint64_t first = offset / kPlainFrame;
    const uint64_t end = round_up(offset + limit, kPlainFrame) / kPlainFrame;
    TRY(below_.read(name, first * kSealedFrame, (end - first) * kSealedFrame, into));
    MutableBytes rest(reinterpret_cast<uint8_t*>(into.data()), into.size());
    Cipher cipher(keys_.of_object(name), false);
    size_t size = 0;
    for (uint64_t number = first; number < end; ++number) {
      const MutableBytes frame = rest.first(std::min(rest.size(), kSealedFrame));
      rest = rest.subspan(frame.size());
      const std::optional<Bytes> plain = cipher.open(number, frame);
      if (!plain) return fail(Errc::corrupt, "{} in the bucket is damaged or cut short", name);
      const Bytes wanted = plain->subspan(
          number == first ? std::min<size_t>(offset % kPlainFrame, plain->size()) : 0);
      std::memmove(into.data() + size, wanted.data(), wanted.size());
      size += wanted.size();
      if (plain->size() < kPlainFrame) break;
    }
    into.resize(std::min(size, limit));
    return {};
  }

  Result<uint64_t> size(const std::string& name) override {
    const uint64_t sealed = TRY(below_.size(name));
    return sealed - std::min(sealed, (sealed / kSealedFrame + 1) * kOverhead);
  }

  Result<std::vector<std::string>> list(const std::string& folder) override {
    return below_.list(folder);
  }

  Status remove(const std::string& name) override { return below_.remove(name); }

 private:
  Bytes seal(const std::string& name, Bytes bytes, Buffer& memory) const {
    const size_t frames = bytes.size() / kPlainFrame + 1;
    const size_t size = bytes.size() + frames * kOverhead;
    const MutableBytes out = memory.resize(size).first(size);
    Cipher cipher(keys_.of_object(name), true);
    for (size_t number = 0; number < frames; ++number) {
      const Bytes rest = bytes.subspan(number * kPlainFrame);
      cipher.seal(number, rest.first(std::min(rest.size(), kPlainFrame)),
                  &out[number * kSealedFrame]);
    }
    return out;
  }

  Bucket& below_;
  const Keys keys_;
};

}  // namespace

Keys::Keys(std::string_view secret, std::string_view salt)
    : master_(hmac(bytes_of(salt), secret)) {}

Result<Keys> Keys::from_file(const std::string& path, std::string_view salt) {
  const Result<std::string> secret = read_small_file(system_disk(), path, kMaxSecretSize + 1);
  if (!secret) return fail(Errc::invalid, "the key file: {}", secret.error().message);
  if (secret->size() >= kMinSecretSize && secret->size() <= kMaxSecretSize) {
    return Keys(*secret, salt);
  }
  return fail(Errc::invalid,
              "the key file {} must hold from 32 bytes to 64 KiB; make one with: "
              "openssl rand -out FILE 32",
              path);
}

Digest Keys::of_object(std::string_view name) const {
  return expand(master_, fmt::format("object {}", name));
}

std::string Keys::seal_record(std::string_view key, std::string_view value) const {
  std::string frame(value.size() + kOverhead, '\0');
  Cipher(expand(master_, fmt::format("record {}", key)), true)
      .seal(0, bytes_of(value), reinterpret_cast<uint8_t*>(frame.data()));
  return frame;
}

Result<std::string> Keys::open_record(std::string_view key, std::string_view sealed) const {
  std::vector<uint8_t> frame(sealed.begin(), sealed.end());
  const std::optional<Bytes> plain =
      Cipher(expand(master_, fmt::format("record {}", key)), false).open(0, frame);
  if (!plain)
    return fail(Errc::corrupt, "the encrypted record {} is damaged", to_hex(bytes_of(key)));
  return std::string(text_of(*plain));
}

Digest Keys::fingerprint() const { return expand(master_, "fingerprint"); }

std::unique_ptr<Bucket> sealed(Bucket& below, const Keys& keys) {
  return std::make_unique<Sealed>(below, keys);
}

}  // namespace ckptfs::blob
