# shellcheck shell=sh
# Sourced by the launchers, which define fail. Any user can read a process's arguments, but not its environment. So S3's
# keys move there, Hadoop is left a reference to expand, and the launcher starts again without them.

case $* in *s3a://*@*)
  ! printf '%s\n' "$@" | grep -Eq 's3a://[^/@,[:space:]]*:[^@,[:space:]]*@' ||
    fail "Keys in an s3a:// path would show in logs; set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY."
  ;;
esac

case $* in *fs.s3a.*key=* | *fs.s3a.*token=* | *fs.s3a.*password=*)
  varve_moved=0
  for varve_word; do
    shift
    varve_name=${varve_word%%=*}
    case ${varve_word#"$varve_name"} in
      '' | = | *"\${"*) ;;
      *) case ${varve_name#-D} in
        fs.s3a.*access.key | fs.s3a.*secret.key | fs.s3a.*session.token | fs.s3a.*encryption.key | fs.s3a.*proxy.password)
          varve_moved=$((varve_moved + 1))
          export "VARVE_SECRET_$$_$varve_moved=${varve_word#*=}"
          varve_word="$varve_name=\${env.VARVE_SECRET_$$_$varve_moved}"
          ;;
        esac ;;
    esac
    set -- "$@" "$varve_word"
  done
  [ "$varve_moved" = 0 ] || exec "$0" "$@"
  ;;
esac
