# shellcheck shell=bash
# Comes before each of Tiller's own git commands, so that git starts no program that the repository names.

export GIT_ALLOW_PROTOCOL='' GIT_NO_LAZY_FETCH=1 GIT_OPTIONAL_LOCKS=0 GIT_LITERAL_PATHSPECS=1 GIT_PAGER=cat
export GIT_CONFIG_COUNT=${GIT_CONFIG_COUNT:-0}

override() {
  export "GIT_CONFIG_KEY_$GIT_CONFIG_COUNT=$1" "GIT_CONFIG_VALUE_$GIT_CONFIG_COUNT=$2"
  ((++GIT_CONFIG_COUNT))
}

override core.hooksPath /dev/null
override diff.ignoreSubmodules dirty
for key in core.fsmonitor core.quotePath color.ui commit.gpgSign log.showSignature maintenance.auto \
  status.submoduleSummary submodule.recurse; do
  override "$key" false
done

# The user's own filters, such as Git LFS, stay on.
silenced=() obeys=
while IFS= read -rd '' scope && IFS= read -rd '' key; do
  if [[ $key == core.hookspath ]]; then
    [[ $scope != command ]] || obeys=yes
  elif [[ $scope == local || $scope == worktree || $key == hook.* ]]; then
    override "$key" ''
    silenced+=("${key%.*}")
  fi
done < <(git config -z --show-scope --name-only --get-regexp '^(filter\.|hook\..*\.event$|core\.hookspath$)')
# An older git ignores every override above.
[[ $obeys ]] || { echo 'Tiller needs git 2.31 or later, able to read its settings.' >&2 && exit 1; }

# is_silenced FILTER tells whether a file must not be committed: one that is meant to be encrypted would go as it is.
is_silenced() { [[ " ${silenced[*]} " == *" filter.$1 "* ]]; }

# or_nothing REVISION prints it, or the empty tree if it is the HEAD of a repository that has no commit yet.
or_nothing() {
  if [[ $1 != HEAD ]] || git rev-parse --quiet --verify HEAD >/dev/null; then
    echo "$1"
  else
    git hash-object -t tree --stdin </dev/null
  fi
}

# with_keys_whole PATH GIT_DIFF... runs that diff on a path. A file that holds a private key is shown whole, since a
# key's lines are masked only after its BEGIN line.
with_keys_whole() {
  local diff=("${@:2}") whole=--unified=1000000 path context
  holds_key() { grep -qa 'BEGIN .*PRIVATE KEY' < <("${diff[@]}" "$whole" -- "$1" 2>/dev/null); }
  holds_key "$1" || { "${diff[@]}" -- "$1"; return; }
  while IFS= read -rd '' path; do
    holds_key "$path" && context=$whole || context=--unified=3
    "${diff[@]}" "$context" -- "$path" || return
  done < <("${diff[@]}" -z --name-only --no-renames -- "$1")
}

# commit MESSAGE PATH... commits those of the paths that git sees as changed, and leaves whatever else is staged.
commit() {
  local paths=() new=() entry path filter
  git rev-parse --git-dir >/dev/null || return
  while IFS= read -rd '' entry; do
    paths+=("${entry:3}")
    [[ $entry != '??'* ]] || new+=("${entry:3}")
  done < <(git status -z --porcelain --untracked-files=all --no-renames --ignore-submodules=all -- "${@:2}")
  ((${#paths[@]})) || { echo 'Those files are committed already, or ignored.' && return 1; }
  cd "./$(git rev-parse --show-cdup)" || return

  while IFS= read -rd '' path && IFS= read -rd '' _ && IFS= read -rd '' filter; do
    ! is_silenced "$filter" ||
      { echo "$path needs the repository's filter $filter, which this tool does not run; use shell." && return 1; }
  done < <(git check-attr -z filter -- "${paths[@]}")

  ((${#new[@]} == 0)) || git add --intent-to-add -- "${new[@]}" || return
  git commit --only --message "$1" -- "${paths[@]}" && return
  ((${#new[@]} == 0)) || git rm --quiet --cached -- "${new[@]}"
  return 1
}
