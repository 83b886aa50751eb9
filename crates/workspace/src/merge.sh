# shellcheck shell=bash
# The git side of moving work between checkouts. It follows git.sh and worktree.sh, and one function is called.


# current_branch prints the branch that is checked out, if one is.
current_branch() {
  git branch --show-current
}

# is_ancestor COMMIT OTHER prints `yes` if OTHER holds COMMIT. A commit that git has since dropped is in nothing.
is_ancestor() {
  ! git merge-base --is-ancestor "$1" "$2" 2>/dev/null || echo yes
}

# new_commit TREE MESSAGE PARENT... prints a commit that no branch has yet.
new_commit() {
  local parent parents=()
  for parent in "${@:3}"; do parents+=(-p "$parent"); done
  ensure_identity
  git commit-tree "$1" "${parents[@]}" -m "$2"
}

# scratch FOLDER COMMIT makes sure that FOLDER, which is Tiller's own, is a worktree of this repository.
scratch() {
  local own
  own=$(git rev-parse --path-format=absolute --git-common-dir) || return
  if [[ ! -f $1/.git || $(git -C "$1" rev-parse --path-format=absolute --git-common-dir 2>/dev/null) != "$own" ]]; then
    rm -rf -- "$1" && git worktree add --quiet --force --force --no-checkout --detach -- "$1" "$2" || return
  fi
  # A landing that was killed may have left these.
  own=$(git -C "$1" rev-parse --absolute-git-dir) && rm -f "$own"/{index,HEAD}.lock
}

# show COMMIT gives a scratch worktree that commit's files. Ignored ones, such as build caches, stay.
show() {
  git checkout --quiet --force --detach "$1" && git clean --quiet -ffd
}

# merge TIP [LANDED] merges TIP into a scratch worktree. It prints the tree, with any conflict markers, and then the
# paths in conflict. LANDED is a commit of TIP's whose changes are there already, although it is no ancestor.
merge() {
  local head said conflicts scope key
  # A merge driver is a program too, so git's own merge stands in for those that the repository names.
  while IFS= read -rd '' scope && IFS= read -rd '' key; do
    [[ $scope != local && $scope != worktree ]] || override "$key" "git merge-file -L HEAD -L base -L $1 %A %O %B"
  done < <(git config -z --show-scope --name-only --get-regexp '^merge\..*\.driver$')
  override rerere.enabled false
  ensure_identity
  if [[ -n ${2:-} ]]; then
    head=$(new_commit 'HEAD^{tree}' 'What has landed' HEAD "$2") && git update-ref --no-deref HEAD "$head" || return
  fi
  if ! said=$(git merge --quiet --no-commit --no-ff --no-autostash --no-verify-signatures "$1" 2>&1); then
    [[ -n $(git ls-files --unmerged) ]] || { echo "$said" >&2 && return 1; }
  fi
  mapfile -d '' conflicts < <(git diff -z --name-only --diff-filter=U)
  tracked_tree && printf '%s\0' "${conflicts[@]}"
}

# tracked_tree prints the tree of a scratch worktree's tracked files as they stand.
tracked_tree() {
  git add --update && git write-tree
}

# put_tree TREE gives a scratch worktree those files.
put_tree() {
  git read-tree --reset -u "$1"
}

# marked OLD NEW prints the paths that differ between two trees by a marker that `merge` leaves.
marked() {
  git diff-tree -r -z --name-only --no-textconv -G'^(<{7} HEAD|>{7} [0-9a-f]{40})' "$1" "$2"
}

# advance BRANCH OLD NEW moves a branch that is still at OLD, with the files of the checkout that has it.
advance() {
  local line folder common
  while IFS= read -r line; do
    [[ $line != 'worktree '* ]] || folder=${line#worktree }
    if [[ $line == "branch refs/heads/$1" && -d $folder ]]; then
      cd "$folder" && [[ $(pin HEAD) == "$2" ]] || return
      GIT_REFLOG_ACTION=tiller git merge --quiet --ff-only --no-squash --no-autostash --no-overwrite-ignore \
        --no-verify-signatures "$3"
      return
    fi
  done < <(git worktree list --porcelain)
  common=$(git rev-parse --git-common-dir) || return
  if grep -qsxF "refs/heads/$1" "$common"/{,worktrees/*/}rebase-{merge,apply}/head-name; then
    echo "$1 is being rebased" >&2
    return 1
  fi
  git update-ref -m tiller "refs/heads/$1" "$3" "$2"
}

# present EXCLUSION... puts the files as they stand into an index of its own, and prints their tree.
present() {
  local index
  index=$(own_folder)/index
  export GIT_INDEX_FILE=$temporary/index
  [[ ! -f $index ]] || cp -p "$index" "$GIT_INDEX_FILE" || return
  stage --exclude-standard "$@" && git write-tree
}

use_temporary_folder() {
  temporary=$(mktemp -d) || return
  trap 'rm -rf "$temporary"' EXIT
}

# freeze EXCLUSION... prints a commit that holds the files as they stand. No branch, index or stash changes.
freeze() {
  local tree head
  use_temporary_folder && tree=$(present "$@") || return
  if head=$(pin HEAD) && [[ $tree == $(git rev-parse 'HEAD^{tree}') ]]; then
    echo "$head"
  else
    new_commit "$tree" 'Keep the uncommitted work that the attempts start from' ${head:+"$head"}
  fi
}

# carry OLD NEW makes the changes between two commits in the files: all of them, or none.
carry() {
  git diff-tree -r -p --binary --no-textconv --no-ext-diff "$1" "$2" | git apply --whitespace=nowarn
}

# difference ARGUMENT... is `git diff` of this folder, for a model to read.
difference() {
  with_keys_whole . git diff --relative --no-textconv --no-ext-diff --no-color --src-prefix=a/ --dst-prefix=b/ "$@"
}

# since REVISION EXCLUSION... is the same for all that the files hold and REVISION does not, untracked ones too.
since() {
  local base tree objects
  if [[ $1 == HEAD ]]; then
    base=$(or_nothing HEAD)
  elif ! base=$(git merge-base "$1" HEAD); then
    echo "$1 and HEAD have no commit in common" >&2
    return 1
  fi
  # The objects that this makes stay out of the repository.
  objects=$(git rev-parse --path-format=absolute --git-path objects) && use_temporary_folder || return
  export GIT_ALTERNATE_OBJECT_DIRECTORIES=$objects GIT_OBJECT_DIRECTORY=$temporary
  tree=$(cd "./$(git rev-parse --show-cdup)" && present "${@:2}") && difference "$base" "$tree"
}
