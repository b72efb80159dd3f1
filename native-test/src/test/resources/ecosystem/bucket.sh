#!/usr/bin/env bash
# A client for the bucket "lake" that shares no code with S3A.
# Usage: bucket.sh make | put KEY FILE | fetch. The last replaces the folder s3/lake with a copy of the bucket.
set -euo pipefail

request() { # PATH [CURL_OPTIONS]
  curl -fsS --aws-sigv4 aws:amz:us-east-1:s3 -u "ada:$SECRET" -H 'x-amz-content-sha256: UNSIGNED-PAYLOAD' \
    "${@:2}" "http://127.0.0.1:9000/lake$1"
}

case $1 in
  make) request '' -X PUT ;;
  put) request "/$2" -T "$3" ;;
  fetch)
    rm -rf s3/lake
    # A key that ends in a slash only marks a directory.
    request '?encoding-type=url' | grep -oP '(?<=<Key>)[^<]*[^</](?=<)' | while read -r key; do
      request "/$key" --create-dirs -o "s3/lake/$(printf %b "${key//%/\\x}")"
    done
    ;;
esac
