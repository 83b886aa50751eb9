# shellcheck shell=bash
# The git side of taking commits between machines. It follows git.sh and worktree.sh.

# landmarks prints the latest branches' tips, and the latest commits.
landmarks() {
  git for-each-ref --sort=-committerdate --count=200 --format='%(objectname)' refs/heads refs/remotes &&
    git rev-list --all --max-count=300
}

# pack FILE BRANCH KNOWN writes a bundle, or an empty file if no commit is new, and prints the branch's tip.
pack() {
  local tip="refs/heads/$2" known
  known=$(git cat-file --batch-check='%(objecttype) ^%(objectname)' <<<"$3" | sed -n 's/^commit //p') || return
  if [[ $(git rev-list --count --stdin "$tip" <<<"$known") == 0 ]]; then
    : >"$1"
  else
    git bundle create --quiet "$1" --stdin <<<"$tip"$'\n'"$known" || return
  fi
  git rev-parse --verify "$tip"
}

# unpack FILE BASE takes in a bundle's commits, and makes the repository if need be.
unpack() {
  [[ -e .git ]] || git init --quiet || return
  [[ ! -s $1 ]] || git bundle unbundle "$1" || return
  [[ -n $(git rev-list --all --max-count=1) ]] || git switch --quiet --detach -- "$2"
}

# vacate BRANCH TIP deletes the branch if it would lose nothing. One that stays makes the caller take another name.
vacate() {
  ! git merge-base --is-ancestor "refs/heads/$1" "$2" 2>/dev/null || git branch --delete --force -- "$1" || true
}

# online ARGUMENT... is git with the network, under the user's own credentials. It asks nobody, and gives up on a stall.
online() {
  GIT_ALLOW_PROTOCOL=file:git:http:https:ssh GIT_TERMINAL_PROMPT=0 LC_ALL=C \
    git -c http.lowSpeedLimit=1 -c http.lowSpeedTime=120 "$@"
}

# obtain URL BASE BRANCH prints `branch`, its commit and its message; or `base` and its commit; or nothing.
obtain() {
  local said pushed=refs/tiller/pushed base=refs/tiller/base
  git init --quiet && git config remote.origin.url "$1" && git update-ref -d "$pushed" || return
  # A pattern is no error where nothing matches it.
  if ! said=$(online fetch --quiet --no-tags origin "+$2:$base" "+refs/heads/$3*:$pushed*" 2>&1); then
    [[ $said == *"couldn't find remote ref"* || $said == *"not our ref"* ]] && return
    echo "$said" >&2 && return 1
  fi
  if git show-ref --verify --quiet "$pushed"; then
    git log -1 --format='branch%n%H%n%B' "$pushed"
  else
    # A worker that may not push is to find out before it has done the work.
    online push --quiet --dry-run origin "$base^{commit}:refs/heads/$3" || return
    git worktree prune && git -c gc.autoDetach=false gc --auto --quiet && git log -1 --format='base%n%H' "$base"
  fi
}

# squash BRANCH BASE MESSAGE prints a commit on BASE that has the branch's files, if they differ.
squash() {
  local tree
  tree=$(git rev-parse "refs/heads/$1^{tree}") || return
  [[ $tree != $(git rev-parse "$2^{tree}") ]] || return 0
  ensure_identity
  git commit-tree "$tree" -p "$2" -m "$3"
}

# publish COMMIT BRANCH pushes it. The work is done by now, and so is worth a second try.
publish() {
  online push --quiet origin "$1:refs/heads/$2" 2>/dev/null || online push --quiet origin "$1:refs/heads/$2"
}
