"""Tell two things apart by what is stored of them, when they may hold a secret."""

import hashlib


def digest(content: bytes) -> str:
    """Short and slow to compute, so that it is no help in guessing a password. It never changes."""
    return hashlib.pbkdf2_hmac("sha256", content, b"mapwatch", 50_000).hex()[:8]
